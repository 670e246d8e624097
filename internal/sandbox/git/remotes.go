package git

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
)

// Remotes describes where a repository fetches from and pushes to.
type Remotes struct {
	// URLs have the user's insteadOf settings applied. One in the form of scp has the scheme ssh.
	URLs []*url.URL
	// HasHelper means that the user's own config names a credential helper.
	HasHelper bool
}

// ErrPlantedRemotes means that an agent could have chosen a repository's remotes.
var ErrPlantedRemotes = errors.New("an agent could have changed the repository's config")

// Remotes returns those of the repository that holds dir. It starts no process.
func (u User) Remotes(dir string) (Remotes, error) {
	var found Remotes
	r, ok := findRepository(fspath.Real(dir))
	if !ok {
		return found, nil
	}
	c := r.config(u)
	planted := func(path string) bool {
		return u.Ledger.Check(path) != nil || fspath.Exists(path) && u.Ledger.Changed(fspath.Real(path))
	}
	if slices.ContainsFunc(c.files, planted) {
		return found, ErrPlantedRemotes
	}
	for _, e := range c.applying {
		section, _, name := e.split()
		switch {
		case section == "credential" && name == "helper" && !fspath.Within(e.file, r.common):
			found.HasHelper = found.HasHelper || e.value != ""
		case section == "remote" && (name == "url" || name == "pushurl"):
			for _, text := range []string{c.rewritten(e.value, "insteadof"), c.rewritten(e.value, "pushinsteadof")} {
				if remote := parseRemote(text); remote != nil {
					found.URLs = append(found.URLs, remote)
				}
			}
		}
	}
	return found, nil
}

// rewritten applies the longest url.BASE.KIND that matches. Without one, only insteadof keeps the URL.
func (c *config) rewritten(remote, kind string) (result string) {
	if kind == "insteadof" {
		result = remote
	}
	longest := 0
	for _, e := range c.applying {
		section, base, name := e.split()
		if section == "url" && name == kind && len(e.value) > longest && strings.HasPrefix(remote, e.value) {
			longest, result = len(e.value), base+remote[len(e.value):]
		}
	}
	return result
}

// parseRemote returns nil for a remote that is a path, or that is not understood.
func parseRemote(text string) *url.URL {
	if !strings.Contains(text, "://") {
		host, path, isScp := strings.Cut(text, ":")
		if !isScp || strings.Contains(host, "/") || strings.HasPrefix(path, ":") {
			return nil
		}
		text = "ssh://" + host + "/" + strings.TrimPrefix(path, "/")
	}
	remote, err := url.Parse(text)
	if err != nil || remote.Hostname() == "" || strings.HasPrefix(remote.Host, "-") {
		return nil
	}
	return remote
}
