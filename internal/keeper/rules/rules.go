// Package rules holds the current policy of one run, and says what network access follows from it.
//
// The supervisor watches the policy files, since a user may have only 128 watchers, and asks for a review when they
// change. The other parts of the keeper follow the policy through a [Source].
package rules

import (
	"context"
	"net/netip"
	"slices"
	"sync"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/gateway"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// A Source returns the current policy, and a channel that is closed when the policy changes.
type Source func() (policies.Policy, <-chan struct{})

// Get returns the current policy.
func (s Source) Get() policies.Policy {
	p, _ := s()
	return p
}

// Follow calls apply with the policy, and again at each change, until ctx is done.
func (s Source) Follow(ctx context.Context, apply func(policies.Policy)) {
	for {
		p, changed := s()
		apply(p)
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
	}
}

// Sandbox is the network access that a sandbox was built with. Only SetLoopback changes it while the agent runs.
type Sandbox struct {
	Level policies.Level
	// FiltersPorts means that the agent can connect only to its keeper and to Loopback.
	FiltersPorts bool
	OpenNetwork  bool
	Loopback     []netip.AddrPort
	// SetLoopback replaces Loopback. It is nil if that needs a new sandbox. At level landlock it can only add ports.
	SetLoopback func([]netip.AddrPort)
}

// Rules hold the current policy. They are safe for concurrent use.
type Rules struct {
	journal *runlog.Journal
	recipe  spec.Resolved
	ledger  trust.Ledger
	// modelHosts are closed to the agent while it has a budget of tokens.
	modelHosts gateway.ModelHosts

	// mu is held for a whole review, so that nothing acts on a new policy before the trace has it.
	mu     sync.Mutex
	policy policies.Policy
	// allowed are the hosts that the operator has allowed beside the policy.
	allowed []policies.Rule
	sandbox Sandbox
	changes wait.Signal
}

// New starts from the recipe's policy, and reviews it once.
func New(journal *runlog.Journal, recipe spec.Resolved, ledger trust.Ledger, modelHosts gateway.ModelHosts) *Rules {
	r := &Rules{journal: journal, recipe: recipe, ledger: ledger, modelHosts: modelHosts, policy: recipe.Policy}
	r.allowed = journal.Facts().Allowed
	_ = r.Review("") // only an acceptance can fail
	return r
}

// Current is a [Source]. Its channel is also closed when the operator allows a host.
func (r *Rules) Current() (policies.Policy, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.policy, r.changes.Changed()
}

// SetSandbox is called once the sandbox is built.
func (r *Rules) SetSandbox(s Sandbox) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sandbox = s
	r.applyLoopback()
}

// Review reads the policy files again, and records whatever is new.
func (r *Rules) Review(accept spec.Acceptance) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.review(r.policy, accept)
}

// review is Review for a run that may keep all that granted has.
func (r *Rules) review(granted policies.Policy, accept spec.Acceptance) error {
	e, err := resolve.Reread(r.recipe, r.ledger, granted, accept)
	e.Changed = r.policy.Diff(e.Policy)
	e.AtRestart = append(e.AtRestart, r.sandbox.changesAtRestart(r.networkUnder(e.Policy))...)
	if len(e.Changed) > 0 {
		r.policy = e.Policy
		r.announce()
	}
	r.journal.NoteRuling(e)
	return err
}

// announce tells the sandbox and the followers that the rules have changed.
func (r *Rules) announce() {
	r.applyLoopback()
	r.changes.Broadcast()
}

func (r *Rules) applyLoopback() {
	s := &r.sandbox
	if s.SetLoopback == nil {
		return
	}
	wanted := r.networkUnder(r.policy).Loopback()
	if s.Level == policies.Landlock { // the keeper cannot cut the connections that go straight to the host
		wanted = slices.Concat(s.Loopback, without(wanted, s.Loopback))
	}
	if !slices.Equal(wanted, s.Loopback) {
		s.Loopback = wanted
		s.SetLoopback(wanted)
	}
}
