package trust

import (
	"path/filepath"

	"github.com/belay/belay/internal/base/fspath"
)

// EverWritable returns a test for whether any agent has been able to write a real path. Where it says no, so does
// Changed, at a far higher cost. It is for one launch's many paths, and is not safe for concurrent use.
// If the ledger cannot be read, the answer is yes.
func (l Ledger) EverWritable() func(path string) bool {
	if l.dir == "" {
		return func(string) bool { return false }
	}
	if l.Upgrade() != nil {
		return func(string) bool { return true }
	}
	// A run that begins or ends after this listing changes the folder, and every answer is then yes.
	open := l.Folder(openFolder)
	before, _ := timesOf(open)
	markers, err := l.markers()
	live := map[string]bool{}
	for _, m := range markers {
		live[m.pathKey] = true
	}
	known := map[string]bool{}
	var ever func(path string) bool
	ever = func(path string) bool {
		answer, asked := known[path]
		if !asked && path != filepath.Dir(path) {
			key := Key(path)
			answer = ever(filepath.Dir(path)) || live[key] || fspath.MayExist(filepath.Join(l.Folder(endedFolder), key))
			known[path] = answer
		}
		return answer
	}
	return func(path string) bool {
		now, _ := timesOf(open)
		return err != nil || now != before || ever(path)
	}
}
