package crypt

import (
	"bytes"
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/nolink"
)

// Variable is the environment variable that names the key's file.
const Variable = "BELAY_KEY_FILE"

const keySize, maxKeyFile = 32, 4 << 10

// A Ref names a key, and is no secret.
type Ref struct {
	// ID is a digest of the key. It tells a wrong key from a damaged record.
	ID   string `json:"id"`
	File string `json:"file"`
}

// A Key is for AES-256-GCM. The nil Key leaves lines plain.
type Key struct {
	Ref
	aead cipher.AEAD
}

// Load reads a key file, which holds 32 bytes in hex, in base64, or raw.
func Load(path string) (*Key, error) {
	const advice = "belay store keygen FILE makes one, as does openssl rand -hex 32"
	file, err := filepath.Abs(path)
	if err == nil {
		file, err = filepath.EvalSymlinks(file)
	}
	if err != nil && decodeKey([]byte(path)) != nil {
		return nil, hint.With(errors.New("a key was given in place of the path of its file"),
			"write the key to a file, and name that")
	}
	var text []byte
	if err == nil {
		text, err = nolink.Read(file, maxKeyFile)
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	if err != nil {
		// The cause is only quoted, so that no caller takes a missing key for a missing trace.
		return nil, fmt.Errorf("cannot read the encryption key %s: %s", path, err.Error())
	}
	secret := decodeKey(text)
	notText := func(r rune) bool { return r > '~' || r < '\t' }
	if secret == nil && len(text) == keySize && bytes.ContainsFunc(text, notText) {
		secret = text
	} else if secret == nil {
		const why = "it is not 32 random bytes, in hex, in base64 or as they are"
		return nil, hint.With(fmt.Errorf("cannot use the encryption key %s: %s", path, why), advice)
	}
	block, _ := aes.NewCipher(secret) // neither fails for a key of this size
	aead, _ := cipher.NewGCM(block)
	id := sha256.Sum256(append([]byte("belay key id\x00"), secret...))
	return &Key{Ref{hex.EncodeToString(id[:8]), file}, aead}, nil
}

func decodeKey(text []byte) []byte {
	digits := string(bytes.Trim(text, "\ufeff \t\r\n"))
	for _, decode := range []func(string) ([]byte, error){hex.DecodeString, base64.StdEncoding.DecodeString} {
		if secret, err := decode(digits); err == nil && len(secret) == keySize {
			return secret
		}
	}
	return nil
}

// Create makes a new key and writes it to a file. It refuses to replace an existing file.
func Create(path string) (*Key, error) {
	secret := make([]byte, keySize)
	_, _ = rand.Read(secret)
	dirErr := os.MkdirAll(filepath.Dir(path), 0o700)
	fileErr := atomicfile.Create(path, fmt.Appendf(nil, "%x\n", secret))
	if err := cmp.Or(dirErr, fileErr); err != nil {
		return nil, fmt.Errorf("cannot make the encryption key %s: %w", path, err)
	}
	return Load(path)
}
