package evidence

import (
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// KeyPrefix starts the text of every public key.
const KeyPrefix = "ed25519:"

// PublicKey is a public key as text: "ed25519:" and 64 hex digits.
type PublicKey string

// Bytes decodes the key. It returns nil if the text is not a valid key.
func (p PublicKey) Bytes() ed25519.PublicKey {
	digits, ok := strings.CutPrefix(string(p), KeyPrefix)
	k, err := hex.DecodeString(digits)
	if ok && err == nil && len(k) == ed25519.PublicKeySize {
		return k
	}
	return nil
}

// Short is enough of the key for a person to tell it from another.
func (p PublicKey) Short() string { return fmt.Sprintf("%.24s…", string(p)) }

// ErrUnsigned means that the signing key was missing when a document was written.
var ErrUnsigned = errors.New("it was never signed, for want of its key")

// A Seal is a signature and the key that made it. It must be the last field of a signed struct.
type Seal struct {
	PublicKey PublicKey `json:"public_key"`
	Signature []byte    `json:"signature,omitempty"`
}

// SealOf gives access to the Seal that a struct embeds.
func (s *Seal) SealOf() *Seal { return s }

// Sealed is a pointer to a struct that embeds a Seal.
type Sealed interface{ SealOf() *Seal }
