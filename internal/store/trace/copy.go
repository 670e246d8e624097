package trace

import (
	"errors"

	"github.com/belay/belay/internal/store/crypt"
)

// Copy writes the trace in dir as plain segments that Read accepts, with its checkpoint. It stops after record
// last, or at the end if last is zero.
func Copy(dir string, ring crypt.Keyring, last uint64, write func(name string, text []byte) error) error {
	return copyLines(dir, ring, last, write, func(r Record) ([]byte, error) { return r.line, nil })
}

// CopyWithoutText is Copy with a stand-in for each prompt and answer.
func CopyWithoutText(dir string, ring crypt.Keyring, last uint64, write func(name string, text []byte) error) error {
	return copyLines(dir, ring, last, write, func(r Record) ([]byte, error) {
		if HoldsText(r.Kind) {
			return standInFor(r)
		}
		return r.line, nil
	})
}

func copyLines(
	dir string, ring crypt.Keyring, last uint64, write func(string, []byte) error, lineOf func(Record) ([]byte, error),
) error {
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
			line, err := lineOf(r)
			if err != nil {
				return err
			}
			segment = append(segment, line...)
		}
		if segmentIsFull(int64(len(segment)), HoldsText(r.Kind)) {
			return flush()
		}
		return nil
	})
	if checkpoint != nil {
		err = errors.Join(err, write(CheckpointName, checkpoint))
	}
	return errors.Join(err, flush())
}
