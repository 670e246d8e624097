package podlink

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
)

const secretSize = 32

// Keys are the controller's end of every link. They all follow from one secret, so tickets outlast a restart.
type Keys struct {
	secret []byte
	public ed25519.PublicKey
	tls    *tls.Config
}

// LoadKeys reads the secret from a file, which it makes at first use.
func LoadKeys(path string) (*Keys, error) {
	secret, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		secret = make([]byte, secretSize)
		_, _ = rand.Read(secret) // it never fails
		err = atomicfile.WriteDurably(path, secret)
	}
	if err == nil && len(secret) != secretSize {
		err = errors.New("it is damaged")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot load the key in %s: %w", path, err)
	}
	k := &Keys{secret: secret}
	private := ed25519.NewKeyFromSeed(k.derive("tls", nil))
	k.public = private.Public().(ed25519.PublicKey)
	template := &x509.Certificate{NotAfter: time.Now().AddDate(100, 0, 0)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, k.public, private)
	k.tls = &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		SessionTicketsDisabled: true,
	}
	return k, err
}

func (k *Keys) derive(purpose string, data []byte) []byte {
	mac := hmac.New(sha256.New, k.secret)
	mac.Write([]byte(purpose + "\x00"))
	mac.Write(data)
	return mac.Sum(nil)
}

// Ticket returns the ticket of a pod, whose name no other run has had.
func (k *Keys) Ticket(address, pod string) Ticket {
	return Ticket{Address: address, Key: k.public, Pod: pod, Token: hex.EncodeToString(k.derive("pod", []byte(pod)))}
}

func (k *Keys) isToken(pod, token string) bool {
	return hmac.Equal([]byte(token), []byte(k.Ticket("", pod).Token))
}

// Digest returns a name for secret data, from which the data cannot be guessed.
func (k *Keys) Digest(data []byte) string { return hex.EncodeToString(k.derive("name", data)[:12]) }
