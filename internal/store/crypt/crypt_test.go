package crypt

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func newKey(t testing.TB) *Key {
	key, err := Create(filepath.Join(t.TempDir(), "key"))
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func TestAKeyFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	secret, path := bytes.Repeat([]byte{0xfe, '\n'}, 16), filepath.Join(t.TempDir(), "key")
	digits, ids := hex.EncodeToString(secret), map[string]bool{}
	load := func(text string) (*Key, error) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return Load(path)
	}
	for _, text := range []string{string(secret), digits, "\ufeff" + strings.ToUpper(digits) + " \r\n", base64.StdEncoding.EncodeToString(secret) + "\n"} {
		key, err := load(text)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		ids[key.ID] = true
	}
	if len(ids) != 1 {
		t.Errorf("the ids are %v", ids)
	}
	for _, text := range []string{"", digits[:32], digits + "00", "a passphrase of just 32 letters\n"} {
		if _, err := load(text); err == nil || !strings.Contains(err.Error(), "32 random bytes") {
			t.Errorf("%q: %v", text, err)
		}
	}
	if _, err := Load(digits); err == nil || strings.Contains(err.Error(), digits) {
		t.Errorf("a key in place of its path: %v", err)
	}
	if _, err := Create(path); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a key was replaced: %v", err)
	}
}

func TestEveryChangeToARecordIsFound(t *testing.T) {
	key := newKey(t)
	w := Writer{Key: key}
	line := bytes.Clone(w.Line([]byte("{}\n")))
	if bytes.Equal(line, w.Line([]byte("{}\n"))) {
		t.Error("a nonce was used twice")
	}
	if _, _, err := NewReader(newKey(t)).Line(line); err == nil || !strings.Contains(err.Error(), "wrong key") {
		t.Errorf("another key: %v", err)
	}
	record, _ := base64.StdEncoding.AppendDecode(nil, line)
	for i := len(magic); i < len(record); i++ {
		changed := bytes.Clone(record)
		changed[i] ^= 2
		_, _, err := NewReader(key).Line(append(base64.StdEncoding.AppendEncode(nil, changed), '\n'))
		if i == len(magic) && (err == nil || !strings.Contains(err.Error(), "version 3")) || errors.Is(err, ErrDamaged) != (i > len(magic)) {
			t.Errorf("byte %d: %v", i, err)
		}
	}
}

func FuzzLine(f *testing.F) {
	key := newKey(f)
	f.Add([]byte(`{"v":1}`))
	f.Add([]byte(""))
	f.Add([]byte("QUMxAAE="))
	f.Fuzz(func(t *testing.T, text []byte) {
		line, w := append(text, '\n'), Writer{Key: key}
		if plain, _, err := NewReader(key).Line(line); err == nil && !bytes.Equal(plain, line) {
			t.Errorf("%q was decrypted", line)
		}
		if plain, under, err := NewReader(key).Line(w.Line(line)); err != nil || under != key || !bytes.Equal(plain, line) {
			t.Errorf("%q came back as %q, %v", line, plain, err)
		}
	})
}
