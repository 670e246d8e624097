package trust

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
)

// Tainted reports whether an agent could have written a path or a link on the way to it, or still can: because a
// live run can write it, or because it lies in one of the real paths in aboutToShare.
func (l Ledger) Tainted(path string, aboutToShare ...string) bool {
	return l.replaceable(path, aboutToShare)
}

// SafePath returns the caller's PATH without the folders in which an agent could have added or changed a program.
// It is for a program that runs outside a sandbox, and finds its interpreter and its helpers there.
func (l Ledger) SafePath() string {
	everWritable := l.EverWritable()
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		if !filepath.IsAbs(dir) || l.Tainted(dir) {
			return true
		}
		real := fspath.Real(dir)
		if !everWritable(real) {
			return false
		}
		entries, _ := os.ReadDir(real)
		return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return l.Changed(filepath.Join(real, e.Name())) })
	})
	return strings.Join(dirs, ":")
}
