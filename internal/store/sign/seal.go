package sign

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"

	"github.com/belay/belay/internal/base/plainjson"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/evidence"
)

// ErrAltered is the error of Open for an object that does not match its signature.
var ErrAltered = errors.New("it does not match its signature")

// Sign fills in v's Seal, and returns the text to store, which is safe to show on a terminal.
func (k Key) Sign(v evidence.Sealed) ([]byte, error) {
	*v.SealOf() = evidence.Seal{PublicKey: k.Public()}
	text, err := plainjson.Marshal(v)
	if err == nil && k.private != nil {
		v.SealOf().Signature = ed25519.Sign(k.private, scrub.JSON(text))
		text, err = plainjson.Marshal(v)
	}
	if err != nil {
		return nil, err
	}
	var indented bytes.Buffer
	err = json.Indent(&indented, append(scrub.JSON(text), '\n'), "", "  ")
	return indented.Bytes(), err
}

// Open reads text into v, and checks it against the key that it names. The caller must decide whether to trust
// that key.
func Open(text []byte, v evidence.Sealed) error {
	var flat bytes.Buffer
	if json.Compact(&flat, bytes.TrimPrefix(text, []byte("\ufeff"))) != nil || json.Unmarshal(flat.Bytes(), v) != nil {
		return ErrAltered
	}
	s := v.SealOf()
	if s.PublicKey == "" && s.Signature == nil {
		return evidence.ErrUnsigned
	}
	suffix := `,"signature":"` + base64.StdEncoding.EncodeToString(s.Signature) + `"}`
	signed, last := bytes.CutSuffix(flat.Bytes(), []byte(suffix))
	if key := s.PublicKey.Bytes(); !last || key == nil || !ed25519.Verify(key, append(signed, '}'), s.Signature) {
		return ErrAltered
	}
	return nil
}
