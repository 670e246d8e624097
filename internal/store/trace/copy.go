package trace

import (
	"errors"

	"github.com/belay/belay/internal/store/crypt"
)

// Copy writes the trace in dir as plain segments that Read accepts, with its checkpoint. It stops after record
// last, or at the end if last is zero.
func Copy(dir string, ring crypt.Keyring, last uint64, write func(name string, text []byte) error) error {
	var segment []byte
	n := 0
	flush := func() (err error) {
		n++
		if len(segment) > 0 {
			err = write(segmentName(n), segment)
		}
		segment = segment[:0]
		return err
	}
	_, checkpoint, _ := readGap(dir) // Read reports an unreadable checkpoint if it matters
	err := Read(dir, ring, func(r Record) error {
		if r.Kind == Pruned {
			err := flush()
			checkpoint = r.Data
			n = r.segment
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
