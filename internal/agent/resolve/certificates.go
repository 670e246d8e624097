package resolve

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/credential"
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
	added := c.toolsCertificates()
	c.secrets.Certificates = added
	file := c.secrets.Keeper[certFile]
	if file == "" {
		// The copy takes the place of the system's file. Its folders have the same, unless they are replaced too.
		system := slices.IndexFunc(credential.SystemBundles, fspath.Exists)
		if added != nil && c.secrets.Keeper[certDir] != "" && system >= 0 {
			c.secrets.Certificates = append([]byte(c.certificatesIn(credential.SystemBundles[system])), added...)
		}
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
	inReach := source.Agents != nil || c.agentsCanWrite(source.Path)
	if inReach || added != nil {
		c.secrets.Certificates = slices.Concat(data, added)
	}
	if !inReach {
		return nil
	}
	described := fmt.Sprintf("%s (%.6x)", source.Path, sha256.Sum256(data))
	c.claim(claim{
		kind: fileClaim, file: source.Path, sources: []spec.Source{source},
		grants: spec.Grants{Keeper: map[string]string{certFile: described}},
	})
	return nil
}

// toolsCertificates returns the authorities that the operator has told other tools to trust, or nil. The keeper makes
// those tools' connections when they carry a secret, so it must trust the same. A file that an agent could have
// written does not count.
func (c *capture) toolsCertificates() (text []byte) {
	files := slices.Clone(c.toolAuthorities)
	for name, value := range lookup(spec.AuthorityVariables) {
		if name != certFile && filepath.IsAbs(value) && value != c.secrets.Keeper[certFile] {
			files = append(files, value)
		}
	}
	if len(c.Policy.Credentials) > 0 {
		files = append(files, c.gitUser().Describe(c.dir).Authorities...)
	}
	slices.Sort(files)
	for _, file := range slices.Compact(files) {
		real, err := c.ledger.Resolve(file)
		if err != nil || c.agentsCanWrite(real) {
			continue
		}
		// The ledger is asked last, so that it covers what was read.
		if found := c.certificatesIn(real); found != "" && !c.ledger.Changed(real) {
			text = append(text, "\n"+found...)
		}
	}
	return text
}

// agentsCanWrite reports whether the agent that is being launched, or a live one, can write a real path.
func (c *capture) agentsCanWrite(path string) bool {
	return path != "" && (c.inWritePaths(path) || c.ledger.Writable(path))
}
