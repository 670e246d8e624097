package resolve

import (
	"crypto/sha256"
	"fmt"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
)

// Digest tells whether the files have changed between a plan and a launch. It leaves
// out the paths in the agent's repository, because a plan comes before its worktree.
func (r Captured) Digest() string {
	g := r.Grants
	g.View, g.Scope = spec.View{Dir: g.BaseDir()}, nil
	var outside []string
	for _, path := range r.claims.outside {
		if g.Worktree == nil || !fspath.Within(path, g.Worktree.Of) {
			outside = append(outside, path)
		}
	}
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(spec.Canonical([]any{g, outside}))))
}
