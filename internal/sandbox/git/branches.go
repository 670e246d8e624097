package git

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/belay/belay/internal/base/nolink"
)

// Branches returns the commit of each local and remote-tracking branch, by the full name of its ref.
func (r *Repo) Branches() (map[string]string, error) {
	loose := map[string]string{}
	for _, kind := range []string{"/refs/heads", "/refs/remotes"} {
		err := nolink.Walk(r.Common+kind, 10*maxWalk, func(path string, e fs.DirEntry) bool {
			if e.Type().IsRegular() {
				loose[strings.TrimPrefix(path, r.Common+"/")] = readLine(path)
			}
			return true
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	packed, err := r.packedRefs() // read last, since git may be packing the others
	for line := range strings.Lines(packed) {
		commit, ref, _ := strings.Cut(strings.TrimSpace(line), " ")
		if loose[ref] == "" && (strings.HasPrefix(ref, "refs/heads/") || strings.HasPrefix(ref, "refs/remotes/")) {
			loose[ref] = commit
		}
	}
	for ref, commit := range loose {
		if !IsObjectName(commit) || CheckRef(ref) != nil {
			delete(loose, ref)
		}
	}
	return loose, err
}
