package resolve

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
)

// The variables that say which certificates the keeper trusts.
const (
	certFile = "SSL_CERT_FILE"
	certDir  = "SSL_CERT_DIR"
)

// takeCertificates keeps an agent from choosing which servers the keeper trusts, and so who receives a key.
func (c *capture) takeCertificates() error {
	for _, dir := range filepath.SplitList(c.secrets.Keeper[certDir]) {
		real, err := c.ledger.Resolve(dir)
		if err == nil && c.agentsCanWrite(real) {
			err = hint.With(fmt.Errorf("an agent can write %s", real), "keep certificates outside every agent's write paths")
			return fmt.Errorf("cannot use %s: %w", certDir, err)
		}
	}
	file := c.secrets.Keeper[certFile]
	if file == "" {
		return nil
	}
	if err := c.ledger.Check(file); err != nil {
		return fmt.Errorf("cannot use %s: %w", certFile, err)
	}
	data, source, err := c.ledger.Read(file, spec.OpaqueSource)
	if err != nil {
		if real, _ := c.ledger.Resolve(file); c.agentsCanWrite(real) {
			return fmt.Errorf("cannot read %s, which %s names: %w", file, certFile, err)
		}
		return nil // as other programs do, the keeper then goes without it
	}
	if source.Agents == nil && !c.agentsCanWrite(source.Path) {
		return nil
	}
	c.secrets.Certificates = data
	described := fmt.Sprintf("%s (%.6x)", source.Path, sha256.Sum256(data))
	c.claim(claim{
		kind: fileClaim, file: source.Path, sources: []spec.Source{source},
		grants: spec.Grants{Keeper: map[string]string{certFile: described}},
	})
	return nil
}

// agentsCanWrite reports whether the agent that is being launched, or a live one, can write a real path.
func (c *capture) agentsCanWrite(path string) bool {
	return path != "" && (c.inWritePaths(path) || c.ledger.Writable(path))
}
