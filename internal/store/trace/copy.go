package trace

import (
	"errors"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/crypt"
)

// Mark names the last record written.
func (w *Writer) Mark() run.Mark { return run.Mark{Seq: w.head.seq, Hash: w.head.hash} }

// Copy writes the plain text of the trace in dir, up to record last or with zero
// to its end, as segments that Read takes, and its checkpoint.
func Copy(dir string, ring crypt.Keyring, last uint64, write func(name string, text []byte) error) error {
	var segment []byte
	n := 0
	flush := func() (err error) {
		if n++; len(segment) > 0 {
			err = write(segmentName(n), segment)
		}
		segment = segment[:0]
		return err
	}
	_, checkpoint, _ := readGap(dir) // Read says if it matters that it cannot be read
	err := Read(dir, ring, func(r Record) error {
		if r.Kind == Pruned {
			err := flush()
			checkpoint, n = r.Data, r.segment
			return err
		}
		if last == 0 || r.Seq <= last {
			segment = append(segment, r.line...)
		}
		if len(segment) >= segmentSize {
			return flush()
		}
		return nil
	})
	if checkpoint != nil {
		err = errors.Join(err, write(CheckpointName, checkpoint))
	}
	return errors.Join(err, flush())
}
