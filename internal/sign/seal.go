package sign

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"

	"github.com/belay/belay/internal/plainjson"
	"github.com/belay/belay/internal/scrub"
)

// Why Open refuses an object.
var (
	ErrAltered  = errors.New("it does not match its signature")
	ErrUnsigned = errors.New("it was never signed, for want of its key")
)

// Seal must be the last field of a signed struct.
type Seal struct {
	PublicKey Public `json:"public_key"`
	Signature []byte `json:"signature,omitempty"`
}

func (s *Seal) seal() *Seal { return s }

// Sealed is a pointer to a struct that embeds a Seal.
type Sealed interface{ seal() *Seal }

// Sign fills in v's Seal, and returns the text to store, which is safe to show on a terminal.
func (k Key) Sign(v Sealed) ([]byte, error) {
	*v.seal() = Seal{PublicKey: k.Public()}
	text, err := plainjson.Marshal(v)
	if err == nil && k.private != nil {
		v.seal().Signature = ed25519.Sign(k.private, scrub.JSON(text))
		text, err = plainjson.Marshal(v)
	}
	if err != nil {
		return nil, err
	}
	var indented bytes.Buffer
	err = json.Indent(&indented, append(scrub.JSON(text), '\n'), "", "  ")
	return indented.Bytes(), err
}

// Open reads text into v, and checks it against the key that it names. Whether
// that key is to be trusted is for the caller to say.
func Open(text []byte, v Sealed) error {
	var flat bytes.Buffer
	if json.Compact(&flat, bytes.TrimPrefix(text, []byte("\ufeff"))) != nil || json.Unmarshal(flat.Bytes(), v) != nil {
		return ErrAltered
	}
	s := v.seal()
	if s.PublicKey == "" && s.Signature == nil {
		return ErrUnsigned
	}
	signed, last := bytes.CutSuffix(flat.Bytes(), []byte(`,"signature":"`+base64.StdEncoding.EncodeToString(s.Signature)+`"}`))
	if key := s.PublicKey.bytes(); !last || key == nil || !ed25519.Verify(key, append(signed, '}'), s.Signature) {
		return ErrAltered
	}
	return nil
}
