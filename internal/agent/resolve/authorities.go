package resolve

import (
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/spec"
)

const (
	maxBundle = 4 << 20
	// maxBundles is how many files of a folder of certificates are read.
	maxBundles = 1000
)

// takeAuthorities gives the agent the certificate authorities that the operator's shell names. A file that the agent
// cannot see is copied to its home, with nothing in it but the certificates. The variables keep the operator's paths,
// and the keeper points them at the copies.
func (c *capture) takeAuthorities() error {
	env := c.secrets.Agent
	for name, value := range lookup(spec.AuthorityVariables) {
		if given, set := env[name]; value == "" || set && given != value {
			continue
		}
		if slices.Contains([]string{"true", "false"}, strings.ToLower(value)) { // as conda's variable may be
			continue
		}
		var usable []string
		for _, path := range filepath.SplitList(value) {
			path, _ = filepath.Abs(path)
			if err := c.offerAuthority(path); err != nil {
				c.Leave(spec.LeftOut{Kind: spec.LeftOutVariable, Subject: name, Reason: err.Error()})
			} else {
				usable = append(usable, path)
			}
		}
		if len(usable) > 0 {
			env[name] = strings.Join(usable, ":")
		}
	}
	return nil
}

// offerAuthority makes sure that the agent can read the certificates in a file or a folder.
func (c *capture) offerAuthority(path string) error {
	if _, copied := c.View.HomeFiles[filepath.Join(spec.AuthorityCopies, path)]; copied {
		return nil
	}
	real, err := c.ledger.Resolve(path)
	if err != nil {
		return fmt.Errorf("cannot use %s: %w", path, err)
	}
	if fspath.Exists(real) && c.View.Exposes(real) && (real == path || c.View.Exposes(path)) {
		return nil
	}
	files := []string{path}
	if entries, err := os.ReadDir(real); err == nil {
		files = nil
		for _, e := range entries[:min(len(entries), maxBundles)] {
			files = append(files, filepath.Join(path, e.Name()))
		}
	}
	found := false
	for _, file := range files {
		if text := c.certificatesIn(file); text != "" {
			c.writeInHome(filepath.Join(spec.AuthorityCopies, file), text)
			found = true
		}
	}
	if !found {
		return errors.New("there is no certificate in PEM form at " + path)
	}
	return nil
}

// certificatesIn returns the certificates in a file, without any key or other text that it holds.
func (c *capture) certificatesIn(file string) string {
	real, err := c.ledger.Resolve(file)
	if err != nil {
		return ""
	}
	data, _ := nolink.Read(real, maxBundle) // what cannot be read has no certificates
	return onlyCertificates(data)
}

func onlyCertificates(data []byte) string {
	// Files that were saved on Windows, or joined with cat, have byte order marks or lack a line break.
	tidy := strings.NewReplacer("\ufeff", "", "-----BEGIN ", "\n-----BEGIN ")
	var text strings.Builder
	rest := []byte(tidy.Replace(strings.ReplaceAll(string(data), "----------", "-----\n-----")))
	for {
		var block *pem.Block
		block, rest = pem.Decode(rest)
		if block == nil {
			return text.String()
		}
		if slices.Contains([]string{"CERTIFICATE", "TRUSTED CERTIFICATE", "X509 CRL"}, block.Type) {
			text.Write(pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes}))
		}
	}
}

// keepAuthorities carries the copies of certificates over from an earlier view.
func (c *capture) keepAuthorities(earlier spec.View) {
	for name, text := range earlier.HomeFiles {
		if fspath.Within(name, spec.AuthorityCopies) {
			c.writeInHome(name, text)
		}
	}
}
