package keeper

import (
	"context"
	"net/netip"
	"slices"
	"sync"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/sandbox/gateway"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// rules hold the policy in force. The supervisor watches its files, since a
// user may have only 128 watchers, and asks for a review when they change.
type rules struct {
	journal *runlog.Journal
	recipe  spec.Resolved
	ledger  trust.Ledger
	// modelHosts are closed to the agent while it has a budget of tokens.
	modelHosts gateway.ModelHosts

	mu     sync.Mutex
	policy policies.Policy
	// level and spec are the sandbox's, once it stands.
	level   policies.Level
	spec    confine.Spec
	changed chan struct{}
}

func newRules(j *runlog.Journal, rec spec.Resolved, ledger trust.Ledger, modelHosts gateway.ModelHosts) *rules {
	r := &rules{journal: j, recipe: rec, ledger: ledger, modelHosts: modelHosts}
	r.policy, r.changed = rec.Policy, make(chan struct{})
	_ = r.review("") // only an acceptance can fail
	return r
}

// current returns the policy, and a channel that is closed when it changes.
func (r *rules) current() (policies.Policy, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.policy, r.changed
}

func (r *rules) network() policies.Network {
	p, _ := r.current()
	return r.networkUnder(p)
}

// follow calls apply with the policy, and again at each change, until ctx is done.
func (r *rules) follow(ctx context.Context, apply func(policies.Policy)) {
	for {
		p, changed := r.current()
		apply(p)
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
	}
}

func (r *rules) built(level policies.Level, spec confine.Spec) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.level, r.spec = level, spec
}

// review brings the policy up to its files, and records whatever is new.
func (r *rules) review(accept spec.Acceptance) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	e, err := resolve.Reread(r.recipe, r.ledger, r.policy, accept)
	e.AtRestart = append(e.AtRestart, r.fixedNetwork(r.networkUnder(e.Policy))...)
	if len(e.Changed) > 0 {
		close(r.changed)
		r.policy, r.changed = e.Policy, make(chan struct{})
	}
	r.journal.NoteRuling(e)
	return err
}

// fixedNetwork lists the changes to the network that do not pass through the
// door: a loopback port is opened, and at level landlock also closed, only by a new sandbox.
func (r *rules) fixedNetwork(n policies.Network) (changes []policies.Change) {
	if r.level < policies.Landlock {
		return nil
	}
	missing := func(these, from []netip.AddrPort) []netip.AddrPort {
		return slices.DeleteFunc(slices.Clone(these), func(a netip.AddrPort) bool { return slices.Contains(from, a) })
	}
	for _, addr := range missing(n.Loopback(), r.spec.Loopback) {
		changes = append(changes, policies.Change{Key: "network.allow", To: addr.String()})
	}
	if r.level == policies.Landlock {
		for _, addr := range missing(r.spec.Loopback, n.Loopback()) {
			changes = append(changes, policies.Change{Key: "network.allow", From: addr.String()})
		}
		if r.spec.OpenNetwork && !n.Open {
			changes = append(changes, policies.Change{Key: "network.open", From: "true", To: "false"})
		}
	}
	return changes
}
