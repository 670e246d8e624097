package recipe

import (
	"errors"
	"fmt"

	"github.com/belay/belay/internal/hint"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/policies"
)

// Review reads the policy's files, and returns what follows for a run that has
// the policy inForce: all that is tighter, and what is wider only if accepted.
// An error says why an acceptance had no effect; the result holds all the same.
func (r Recipe) Review(inForce policies.Policy, accept Acceptance) (e run.Ruled, err error) {
	wanted, broken := r.Sources.Read()
	switch wider := inForce.Wider(wanted); {
	case broken != nil:
		if e.Policy, e.Error, err = inForce, broken.Error(), broken; hint.Of(broken) != "" {
			e.Error += " (" + hint.Of(broken) + ")"
		}
	case accept.Covers(wider):
		e.Policy, e.Accepted = wanted, len(wider) > 0
	default:
		e.Policy, e.Wider, e.ID = inForce.Tighter(wanted), wider, string(ID(wider))
		err = hint.With(fmt.Errorf("the policy's files no longer differ as %.20s did", accept), "look again with belay policy apply %s", r.Name)
	}
	e.Changed, e.AtRestart = inForce.Diff(e.Policy), SandboxDiff(r.Built, e.Policy.Sandbox)
	if accept == "" {
		err = nil
	}
	return e, err
}

// SharesFile reports whether two recipes come from a file that an agent could have edited in between.
func (r Recipe) SharesFile(last Recipe) bool {
	return same(r.Sources.Policy, last.Sources.Policy) || same(r.Origin.Team, last.Origin.Team) || same(r.Origin.Recipe, last.Origin.Recipe)
}

// CheckWider refuses a new recipe that has become wider than the last one, with
// the policy that was in force for that, if a file that they share could have made it so.
func (r Recipe) CheckWider(last Recipe, inForce policies.Policy, accept Acceptance) error {
	if wider := r.Wider(last, inForce); r.SharesFile(last) && !accept.Covers(wider) {
		return ErrWider(r.Name, wider)
	}
	return nil
}

// ErrWider shows a difference, and how to accept it.
func ErrWider(name string, wider []policies.Change) error {
	text := fmt.Sprintf("the policy of %s has become wider since it last ran", name)
	for _, c := range wider {
		text += "; " + c.String()
	}
	return hint.With(errors.New(text), "an agent can edit a file in its directory; if this is your edit, add --accept=%s", ID(wider))
}
