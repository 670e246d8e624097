package resolve

import (
	"testing"

	"github.com/belay/belay/internal/model/spec"
)

// A team's skills lie in its repository, and so are outside the agent's directory only once its worktree is there.
func TestDigestOutlastsTheMakingOfAWorktree(t *testing.T) {
	var planned Captured
	planned.Worktree = &spec.Worktree{Path: "/shop/.belay/worktrees/dev", Of: "/shop", Sub: "."}

	launched := planned
	launched.claims.outside = []string{"/shop/skills/style"}
	if launched.Digest() != planned.Digest() {
		t.Error("a path in the agent's own repository changed the digest")
	}
	launched.claims.outside = []string{"/shop/skills/style", "/private"}
	if launched.Digest() == planned.Digest() {
		t.Error("a path outside the repository left the digest as it was")
	}
}
