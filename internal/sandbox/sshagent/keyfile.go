package sshagent

import (
	"errors"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/trust"
)

// PublicHalf returns the public key, as in an authorized_keys file, of the private or public key at a path. It
// returns nothing else of the file, and needs no passphrase.
func PublicHalf(ledger trust.Ledger, path string) (public string, ok bool) {
	for _, name := range []string{path + ".pub", path} {
		data, _, err := ledger.Read(name, spec.OpaqueSource)
		if err != nil {
			continue
		}
		if key := publicKeyIn(data); key != nil {
			return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))), true
		}
	}
	return "", false
}

func publicKeyIn(data []byte) ssh.PublicKey {
	if key, _, _, _, err := ssh.ParseAuthorizedKey(data); err == nil {
		return key
	}
	signer, err := ssh.ParsePrivateKey(data)
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		return locked.PublicKey
	} else if err != nil {
		return nil
	}
	return signer.PublicKey()
}
