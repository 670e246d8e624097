package confine

import (
	"slices"
	"testing"

	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/policies"
)

func TestSharingTmpGivesUpSockets(t *testing.T) {
	for _, c := range []struct {
		level policies.Level
		path  string
		holds bool
	}{{policies.Full, "/tmp", false}, {policies.Full, "/tmp/project", true}, {policies.Landlock, "/tmp", true}} {
		r := describe(c.level, abiScopes, ipc{proxied: true}, spec.View{Write: []string{c.path}})
		if slices.Contains(r.Enforced, "sockets") != c.holds {
			t.Errorf("level %s, with %s: enforced %v", c.level, c.path, r.Enforced)
		}
	}
}
