package trace

import (
	"bytes"
	"errors"
	"io/fs"
	"os"

	"github.com/belay/belay/internal/store/crypt"
)

// ErrGone means that a trace has been removed, or that another has taken its place.
var ErrGone = errors.New("the trace is gone")

// A Tail reads a trace as it grows. The zero value is at its start.
type Tail struct {
	head head
	// last is the latest line read, and where it ends.
	last    []byte
	segment int
	end     int64
}

// Read is the package's Read, for the records that each has not yet taken.
func (t *Tail) Read(dir string, ring crypt.Keyring, each func(Record) error) error {
	if t.last != nil && !t.inPlace(dir) && !t.refind(dir, ring) {
		return ErrGone
	}
	t.head.segment = max(t.head.segment, 1)
	err := t.head.readOn(dir, ring.Reader(), func(r Record) error {
		if err := each(r); err != nil {
			return err
		}
		t.last, t.segment, t.end = r.stored, t.head.segment, t.head.size+int64(len(r.stored))
		return nil
	})
	if _, statErr := os.Stat(dir); err != nil && errors.Is(statErr, fs.ErrNotExist) {
		return ErrGone
	}
	return err
}

// refind finds the latest record again in a trace that has been encrypted or decrypted since.
func (t *Tail) refind(dir string, ring crypt.Keyring) bool {
	found := errors.New("found")
	h := head{segment: 1}
	return errors.Is(h.readOn(dir, ring.Reader(), func(r Record) error {
		if r.hash != t.head.hash {
			return nil
		}
		t.last, t.segment, t.end = r.stored, h.segment, h.size+int64(len(r.stored))
		t.head.segment, t.head.size = t.segment, t.end
		return found
	}), found)
}

func (t *Tail) inPlace(dir string) bool {
	f, err := os.Open(segmentPath(dir, t.segment))
	if err != nil {
		gap, _, _ := readGap(dir)
		return !errors.Is(err, fs.ErrNotExist) || t.segment > 1 && t.segment < gap.Next
	}
	defer f.Close()
	found := make([]byte, len(t.last))
	_, err = f.ReadAt(found, t.end-int64(len(found)))
	return err == nil && bytes.Equal(found, t.last)
}
