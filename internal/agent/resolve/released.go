package resolve

import (
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// Inspected holds stored launch settings as other programs get them from supervisor.Inspection. It has the
// methods that were released with that type. belay itself calls none of them.
type Inspected struct {
	spec.Resolved
	// These two stand in for the embedded fields, whose types have no methods that read files.
	Sources  InspectedSources `json:"sources"`
	Worktree *git.Worktree    `json:"worktree,omitempty"`
}

// Inspect returns stored launch settings as an Inspected.
func Inspect(r spec.Resolved) Inspected {
	return Inspected{Resolved: r, Sources: InspectedSources(r.Sources), Worktree: (*git.Worktree)(r.Worktree)}
}

func (r Inspected) stored() spec.Resolved {
	r.Resolved.Sources, r.Resolved.Worktree = spec.Sources(r.Sources), (*spec.Worktree)(r.Worktree)
	return r.Resolved
}

// Sandbox describes the agent's sandbox, but for the run's own files and terminal.
func (r Inspected) Sandbox(network policies.Network) confine.Spec {
	return confine.SpecFor(r.Grants, r.Name, network)
}

// Grant is a digest of the grants.
func (r Inspected) Grant() string { return Captured{Resolved: r.stored()}.Digest() }

// SkillRoots lists the folders in which the agent finds skills.
func (r Inspected) SkillRoots() string { return SkillRoots(r.stored()) }

// Differences names what a run of last would have to be restarted for, to become a run of r.
func (r Inspected) Differences(last Inspected) []string { return r.stored().Differences(last.stored()) }

// ReportsTo reports whether a manager started the agent, or is above it in their team file.
func (r Inspected) ReportsTo(manager Inspected) bool { return r.stored().ReportsTo(manager.stored()) }

// Beyond lists what r allows and its manager does not.
func (r Inspected) Beyond(manager Inspected) []policies.Change {
	return ExceedsManager(r.stored(), manager.stored())
}

// SharesFile reports whether two launches come from the same policy, team or recipe file.
func (r Inspected) SharesFile(last Inspected) bool {
	return spec.SameFile(r.Sources.Policy, last.Sources.Policy) || r.sharesDefinition(last)
}

func (r Inspected) sharesDefinition(last Inspected) bool {
	return spec.SameFile(r.Origin.Team, last.Origin.Team) || spec.SameFile(r.Origin.Recipe, last.Origin.Recipe)
}

// Wider lists what r allows and the last run, which ended with the policy inForce, did not.
// Unless both come from one team or recipe file, it compares only the policies.
func (r Inspected) Wider(last Inspected, inForce policies.Policy) []policies.Change {
	if !r.sharesDefinition(last) {
		return inForce.Wider(r.Policy)
	}
	last.Policy = inForce
	return r.stored().Wider(last.stored().Grants)
}

// CheckWider refuses a launch that shares a file with the last run and is Wider, unless that is accepted.
func (r Inspected) CheckWider(last Inspected, inForce policies.Policy, accept spec.Acceptance) error {
	wider := r.Wider(last, inForce)
	if r.SharesFile(last) && !accept.Covers(wider) {
		return spec.ErrWider(r.Name, wider)
	}
	return nil
}

// Review is [Reread], with the ledger of the default state directory.
func (r Inspected) Review(inForce policies.Policy, accept spec.Acceptance) (run.PolicyChanged, error) {
	return Reread(r.stored(), trust.Default(), inForce, accept)
}

// Delegate calls the function of that name.
func (r Inspected) Delegate(o spec.DelegateRequest, s spec.Secrets, dir statedir.Dir) (Inspected, spec.Secrets, error) {
	next, secrets, err := Delegate(r.stored(), o, s, dir)
	return Inspect(next), secrets, err
}

// Rebuild calls the function of that name.
func (r Inspected) Rebuild(
	p policies.Policy, s spec.Secrets, dir statedir.Dir, accepted bool,
) (Inspected, spec.Secrets, error) {
	next, secrets, err := Rebuild(r.stored(), p, s, dir, accepted)
	return Inspect(next), secrets, err
}

// InspectedSources are the files that an Inspected's policy comes from.
type InspectedSources spec.Sources

// Files returns the paths of the sources.
func (s InspectedSources) Files() []string { return spec.Sources(s).Files() }

// Read returns the policy that the files now ask for. It uses the ledger of the default state directory.
func (s InspectedSources) Read() (policies.Policy, error) {
	return readSources(spec.Sources(s), trust.Default())
}
