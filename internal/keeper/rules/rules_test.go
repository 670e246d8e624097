package rules

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/gateway"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

const (
	model     = "127.0.0.1:8001"
	allowBoth = "[network]\nallow = [\"example.com:443\", \"" + model + "\"]\n"
	budget    = "[budget]\ntokens = 100\n"
)

type rig struct {
	*testing.T
	*Rules
	file string
}

func newRig(t *testing.T, policy string) rig {
	dir := t.TempDir()
	journal, err := runlog.Open(t.Context(), statedir.Run(dir))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = journal.Close() })
	journal.RecordOrLog(run.Created{})
	r := rig{T: t, file: filepath.Join(dir, "policy.toml")}
	r.write(policy)
	var resolved spec.Resolved
	resolved.Sources = spec.Sources{Policy: r.file, Budget: filepath.Join(dir, "no-budget")}
	resolved.Policy, err = policies.Parse(r.file, []byte(policy))
	if err != nil {
		t.Fatal(err)
	}
	hosts := gateway.FindModelHosts(map[string]string{"OPENAI_BASE_URL": "http://" + model})
	r.Rules = New(journal, resolved, trust.Ledger{}, hosts)
	return r
}

func (r rig) write(policy string) {
	if err := os.WriteFile(r.file, []byte(policy), 0o600); err != nil {
		r.Fatal(err)
	}
}

// edit saves and reviews a policy, and reports whether followers were woken.
func (r rig) edit(policy string) (woken bool) {
	_, changed := r.Current()
	r.write(policy)
	if err := r.Review(""); err != nil {
		r.Fatal(err)
	}
	select {
	case <-changed:
		return true
	default:
		return false
	}
}

func TestATighterEditAppliesAtOnceAndAWiderOneWaitsForConsent(t *testing.T) {
	r := newRig(t, allowBoth)
	if !r.edit("[network]\nallow = []\n") || r.Network().Allows("example.com", 443) {
		t.Fatal("the tighter edit did not apply")
	}
	if r.edit(allowBoth) || r.Network().Allows("example.com", 443) {
		t.Fatal("the wider edit applied without consent")
	}
	err := r.Review(spec.Acceptance(r.journal.Facts().Policy.ID))
	if err != nil || !r.Network().Allows("example.com", 443) {
		t.Errorf("the accepted edit did not apply: %v", err)
	}
}

func TestABudgetOfTokensClosesTheDirectWayToAModel(t *testing.T) {
	r := newRig(t, allowBoth)
	if !r.Network().Allows("127.0.0.1", 8001) || r.ClosedByBudget("127.0.0.1", 8001) != "" {
		t.Fatal("the model is closed with no budget")
	}
	r.edit(allowBoth + budget)
	if r.Network().Allows("127.0.0.1", 8001) || r.ClosedByBudget("127.0.0.1", 8001) == "" {
		t.Error("the model is open under a budget")
	}
	if !r.Network().Allows("example.com", 443) || r.ClosedByBudget("example.com", 443) != "" {
		t.Error("the budget closed a host that is no model")
	}
}

func TestABudgetNeedsASandboxThatCanEnforceIt(t *testing.T) {
	r := newRig(t, allowBoth+budget)
	open := []netip.AddrPort{netip.MustParseAddrPort(model)}
	for _, c := range []struct {
		sandbox   Sandbox
		countable bool
	}{
		{Sandbox{Level: policies.None}, false},
		{Sandbox{Level: policies.Landlock, FiltersPorts: true}, true},
		{Sandbox{Level: policies.Landlock, FiltersPorts: true, Loopback: open}, false},
		{Sandbox{Level: policies.Full, FiltersPorts: true, Loopback: open}, true},
	} {
		r.SetSandbox(c.sandbox)
		if err := r.CheckCountable(); (err == nil) != c.countable {
			t.Errorf("%+v: %v", c.sandbox, err)
		}
	}
}

func TestOnlyLandlockNeedsARestartToCloseALoopbackPort(t *testing.T) {
	open := []netip.AddrPort{netip.MustParseAddrPort(model)}
	for level, want := range map[policies.Level]int{policies.None: 0, policies.Landlock: 1, policies.Full: 0} {
		if got := (Sandbox{Level: level, Loopback: open}).changesAtRestart(policies.Network{}); len(got) != want {
			t.Errorf("at level %s: %v", level, got)
		}
	}
}
