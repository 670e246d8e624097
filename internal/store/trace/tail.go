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
	// last is the latest line read. segment and end say where it ends.
	last    []byte
	segment int
	end     int64
}

// Read is like the function Read, but gives only the records that are new since the last call.
func (t *Tail) Read(dir string, ring crypt.Keyring, each func(Record) error) error {
	if t.last != nil && !t.inPlace(dir) && !t.refind(dir, ring) {
		return ErrGone
	}
	t.head.segment = max(t.head.segment, 1)
	err := t.head.readOn(dir, ring.Reader(), func(r Record) error {
		if err := each(r); err != nil {
			return err
		}
		t.last = r.stored
		t.segment = t.head.segment
		t.end = t.head.size + int64(len(r.stored))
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
		t.last = r.stored
		t.segment = h.segment
		t.end = h.size + int64(len(r.stored))
		t.head.segment, t.head.size = t.segment, t.end
		return found
	}), found)
}

// inPlace reports whether the latest line is still where it was read, or has only been pruned.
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
