package recording

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/store/crypt"
)

// Parts lists the files of the recording at path, oldest first. Each plays by itself.
func Parts(path string) (parts []string) {
	for _, part := range []string{path + ".1", path} {
		if _, err := os.Lstat(part); err == nil {
			parts = append(parts, part)
		}
	}
	return parts
}

// Copy writes the plain text of one of Parts to w, and returns its digest, which encryption does not change. A
// line that cannot be decrypted is copied as it is, and so changes the digest.
func Copy(w io.Writer, part string, ring crypt.Keyring) (d nolink.Digest, err error) {
	sum := sha256.New()
	w = io.MultiWriter(w, sum)
	err = eachLine(part, ring, func(line []byte) error {
		n, err := w.Write(line)
		d.Size += int64(n)
		return err
	})
	d.SHA256 = fmt.Sprintf("%x", sum.Sum(nil))
	return d, err
}

// eachLine calls each for every whole line of a part, decrypted. If no line at all can be decrypted, it returns
// an error, since the key must be wrong.
func eachLine(part string, ring crypt.Keyring, each func(line []byte) error) error {
	var damage error
	reader := ring.Reader()
	readable := false
	_, err := nolink.Copy(&splitter{each: func(stored []byte) error {
		line, _, err := reader.Line(stored)
		readable = readable || err == nil
		if errors.Is(err, crypt.ErrDamaged) {
			line = stored
			damage = err
		} else if err != nil {
			return fmt.Errorf("%s: %w", part, err)
		}
		return each(line)
	}}, part, 8*Limit)
	if err == nil && damage != nil && !readable {
		return fmt.Errorf("%s: %w", part, damage)
	}
	return err
}

// A splitter calls each for every line that is written to it whole.
type splitter struct {
	each    func([]byte) error
	pending []byte
}

func (s *splitter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		s.pending = append(s.pending, piece...)
		if piece[len(piece)-1] == '\n' {
			if err := s.each(s.pending); err != nil {
				return 0, err
			}
			s.pending = s.pending[:0]
		}
	}
	return len(p), nil
}
