package trust

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
)

// LookPath is exec.LookPath for a program that belay runs outside a sandbox, such as tmux, git or ssh.
// It passes over a program that an agent could have written, and one that an agent can still replace:
// because a live run can write it, or because it lies in one of the real paths in aboutToShare.
func (l Ledger) LookPath(name string, aboutToShare ...string) (string, error) {
	return l.LookIn(os.Getenv("PATH"), name, aboutToShare...)
}

// LookIn is LookPath for another list of folders than PATH.
func (l Ledger) LookIn(folders, name string, aboutToShare ...string) (string, error) {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		for _, dir := range filepath.SplitList(folders) {
			if filepath.IsAbs(dir) {
				candidates = append(candidates, filepath.Join(dir, name))
			}
		}
	}
	var failure error = &exec.Error{Name: name, Err: exec.ErrNotFound}
	for _, candidate := range candidates {
		if _, err := exec.LookPath(candidate); err != nil {
			continue
		}
		if !l.replaceable(candidate, aboutToShare) {
			return candidate, nil
		}
		failure = hint.With(fmt.Errorf("cannot run %s outside a sandbox: an agent can write there", candidate),
			"install %s outside every agent's write paths", filepath.Base(name))
	}
	return "", failure
}

// ChangedSince reports whether an agent could have changed a file, or a link on the way to it, since a time.
func (l Ledger) ChangedSince(path string, since time.Time) bool {
	real, links, _ := follow(path)
	return slices.ContainsFunc(append(slices.Collect(maps.Keys(links)), real), func(path string) bool {
		t, err := timesOf(path)
		return err == nil && t.changed > since.UnixNano() && l.Changed(path)
	})
}

func (l Ledger) replaceable(program string, aboutToShare []string) bool {
	real, links, err := follow(program)
	if err != nil {
		return true
	}
	return slices.ContainsFunc(append(slices.Collect(maps.Keys(links)), real), func(path string) bool {
		shared := slices.ContainsFunc(aboutToShare, func(dir string) bool { return fspath.Within(path, dir) })
		return shared || l.Writable(path) || l.Changed(path)
	})
}
