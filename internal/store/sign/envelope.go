package sign

import (
	"crypto/ed25519"
	"fmt"

	"github.com/belay/belay/internal/model/evidence"
)

// maxSignatures bounds the work that one envelope can cause.
const maxSignatures = 16

// signedBytes is DSSE's pre-authentication encoding.
func signedBytes(e evidence.Envelope) []byte {
	return fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(e.PayloadType), e.PayloadType, len(e.Payload), e.Payload)
}

// Envelope signs a payload in the format DSSE. It gives no key ID: each tool derives its own from a key, and some pass
// over a signature that has another.
func (k Key) Envelope(payloadType string, payload []byte) (evidence.Envelope, error) {
	if k.private == nil {
		return evidence.Envelope{}, evidence.ErrUnsigned
	}
	e := evidence.Envelope{PayloadType: payloadType, Payload: payload}
	e.Signatures = []evidence.EnvelopeSignature{{Sig: ed25519.Sign(k.private, signedBytes(e))}}
	return e, nil
}

// SignerOf returns the first of the keys that has signed an envelope, or "".
func SignerOf(e evidence.Envelope, keys ...evidence.PublicKey) evidence.PublicKey {
	signed := signedBytes(e)
	for _, key := range keys {
		for _, s := range e.Signatures[:min(len(e.Signatures), maxSignatures)] {
			if public := key.Bytes(); public != nil && ed25519.Verify(public, signed, s.Sig) {
				return key
			}
		}
	}
	return ""
}
