package crypt

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/base/hint"
)

// A record is the magic, the version, the nonce, the tag and the ciphertext, in base64.
const (
	magic   = "AC1\x00"
	version = 1

	nonceAt = len(magic) + 1
	tagAt   = nonceAt + 12
	textAt  = tagAt + 16
)

// prefix is the part of every encrypted line that depends only on the magic. No JSON starts like it.
var prefix = []byte(base64.StdEncoding.EncodeToString([]byte(magic))[:5])

// ErrDamaged means that one line cannot be decrypted. Any other error from a Reader applies to more lines.
var ErrDamaged = errors.New("cannot decrypt the record")

// Locked is the error for a line that may be intact, but whose key is missing or whose version is unknown.
type Locked struct{ error }

func (l Locked) Unwrap() error { return l.error }

// Encrypted reports whether a stored line is encrypted.
func Encrypted(line []byte) bool { return bytes.HasPrefix(line, prefix) }

// A Writer encrypts lines with its Key. With a nil Key it returns them unchanged.
type Writer struct {
	Key          *Key
	record, line []byte
}

// Line returns the stored form of a line that ends in a newline. The result is valid until the next call.
func (w *Writer) Line(plain []byte) []byte {
	if w.Key == nil {
		return plain
	}
	text := plain[:len(plain)-1]
	r := append(slices.Grow(w.record[:0], textAt+len(text)+textAt-tagAt), magic...)
	r = append(r, version)[:textAt]
	_, _ = rand.Read(r[nonceAt:tagAt])
	sealed := w.Key.aead.Seal(r[textAt:], r[nonceAt:tagAt], text, nil)
	copy(r[tagAt:], sealed[len(text):]) // Go puts the tag last
	w.record = r
	w.line = append(base64.StdEncoding.AppendEncode(w.line[:0], r[:textAt+len(text)]), '\n')
	return w.line
}

// A Reader turns stored lines into plain ones. It looks for keys only once it needs one.
type Reader struct {
	find func() ([]*Key, error)
	keys []*Key
}

// NewReader returns a Reader for these keys.
func NewReader(keys ...*Key) *Reader {
	return &Reader{find: func() ([]*Key, error) { return keys, nil }}
}

// Reader returns a Reader for the keyring's keys.
func (k Keyring) Reader() *Reader { return &Reader{find: k.keys} }

// Line returns the plain form of a line that ends in a newline, and the key that it was encrypted with, if any.
func (r *Reader) Line(stored []byte) (plain []byte, under *Key, err error) {
	if !Encrypted(stored) {
		return stored, nil, nil
	}
	record, err := base64.StdEncoding.AppendDecode(nil, stored)
	switch {
	case err != nil || len(record) < textAt || string(record[:len(magic)]) != magic:
		return nil, nil, fmt.Errorf("%w: it is damaged", ErrDamaged)
	case record[len(magic)] != version:
		err := fmt.Errorf("the record is encrypted in version %d, and this belay reads %d", record[len(magic)], version)
		return nil, nil, Locked{err}
	}
	sealed := append(record[textAt:], record[tagAt:textAt]...)
	// If no key fits, load the keys again: a rekey may have added one.
	for fresh := false; ; fresh = true {
		for _, k := range r.keys {
			if plain, err := k.aead.Open(nil, record[nonceAt:tagAt], sealed, nil); err == nil {
				return append(plain, '\n'), k, nil
			}
		}
		if fresh && len(r.keys) == 0 {
			return nil, nil, Locked{hint.With(fmt.Errorf("%w: there is no key", ErrDamaged), "name its file in %s", Variable)}
		} else if fresh {
			return nil, nil, fmt.Errorf("%w: it is damaged, or %s is the wrong key", ErrDamaged, r.keys[0].File)
		}
		r.keys, err = r.find()
		if err != nil {
			return nil, nil, Locked{err}
		}
	}
}
