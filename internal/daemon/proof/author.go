package proof

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/sign"
	"github.com/belay/belay/internal/store/statedir"
)

// An Author is all that a landing needs to know of the agent whose work it is.
type Author struct {
	evidence.Author
	// Verdicts are all that reviewers have said of its work, oldest first.
	Verdicts []evidence.Verdict `json:"verdicts,omitempty"`
	// Private means that one of its runs had export.private.
	Private bool `json:"private,omitempty"`
	// Secrets are blanked in the statement's text.
	Secrets spec.Secrets `json:"-"`
	// Folder, if set, keeps a copy of each statement for the report.
	Folder statedir.Agent `json:"-"`
	// KeyFile is the signing key that the agent was started with, unless that is the state directory's.
	KeyFile string `json:"-"`
}

// Key returns the key that signs the author's receipts, and so its landings. given is the value of [sign.Variable],
// which wins.
func (a Author) Key(given string, dir statedir.Dir) (sign.Key, error) {
	if given == "" {
		given = a.KeyFile
	}
	return sign.Choose(given, dir.SigningKey())
}

// VerdictsOn returns each reviewer's last word on a commit.
func (a Author) VerdictsOn(commit string) []evidence.Verdict {
	verdicts := []evidence.Verdict{}
	for _, v := range a.Verdicts {
		if v.Commit == commit && v.Reviewer != a.Agent {
			sameReviewer := func(earlier evidence.Verdict) bool { return earlier.Reviewer == v.Reviewer }
			verdicts = append(slices.DeleteFunc(verdicts, sameReviewer), v)
		}
	}
	return verdicts
}

// Describe gathers the facts of every run that worked in an agent's present clone. It fails if the files of one do not
// agree with their signatures, since the statement would vouch for them.
func Describe(agent statedir.Agent) (Author, error) {
	a, err := describe(statedir.Agent(fspath.Real(string(agent))))
	if err != nil {
		return Author{}, fmt.Errorf("cannot vouch for the runs of %s: %w", agent.Name(), err)
	}
	return a, nil
}

func describe(agent statedir.Agent) (a Author, err error) {
	a.Agent, a.Folder = agent.Name(), agent
	dirs, err := agent.Runs()
	if err != nil {
		return a, err
	}
	var clone *spec.Clone
	for _, dir := range slices.Backward(dirs) {
		settings, err := runlog.LoadRecipe(dir)
		if err != nil {
			return a, err
		}
		if clone == nil {
			clone, a.KeyFile = settings.Clone, settings.SigningKey
		}
		if c := settings.Clone; c == nil || c.Common != clone.Common || c.Commit != clone.Commit {
			continue
		}
		if err := a.addRun(dir, settings); err != nil {
			return a, err
		}
	}
	if clone == nil {
		return a, errors.New("it has had no run in a clone")
	}
	slices.Reverse(a.Runs)
	oldest := dirs[0].Generation()
	a.EarlierRunsPruned = oldest > 1 && a.Runs[0].Generation == oldest
	if !a.EarlierRunsPruned {
		a.CostUSD = a.Usage.Cost()
	}
	if a.Secrets, err = a.loadSecrets(); err != nil {
		return a, err
	}
	a.Verdicts, err = readList[evidence.Verdict](agent.Verdicts())
	return a, err
}

// loadSecrets falls back on the caller's own variables of the same names, since a foreground run keeps no values.
func (a *Author) loadSecrets() (spec.Secrets, error) {
	secrets, err := runlog.LoadSecrets(a.Folder)
	if !errors.Is(err, fs.ErrNotExist) {
		return secrets, err
	}
	secrets.Agent = map[string]string{}
	for _, r := range a.Runs {
		for _, name := range r.Grants.Env {
			secrets.Agent[name] = os.Getenv(name)
		}
		for _, key := range r.Grants.Keys {
			secrets.Agent[key.Variable] = os.Getenv(key.Variable)
		}
	}
	return secrets, nil
}

func (a *Author) addRun(dir statedir.Run, settings spec.Resolved) error {
	e, err := intactEvidence(dir)
	if err != nil {
		return err
	}
	grants, facts, last, err := readGrants(dir, settings)
	if err != nil {
		return err
	}
	r := evidence.AuthorRun{
		Generation: facts.Generation, RunID: facts.RunID, StartedAt: facts.StartedAt,
		Manager: settings.Origin.Manager, Role: e.Launch.Role, Harness: e.Launch.Harness,
		ExecutableSHA256: e.Launch.ExecutableSHA256, RecipeSHA256: e.Launch.RecipeSHA256,
		PolicySHA256: e.Launch.PolicySHA256, Trace: last, Grants: grants, Execs: e.Tally.ExecCount,
		Receipts: []evidence.ReceiptRef{},
	}
	if facts.State == lifecycle.Ended {
		r.Outcome = facts.Judge().Outcome
	}
	if b := e.Boot; b != nil {
		r.Receipts = append(r.Receipts, evidence.ReceiptRef{Kind: b.Kind, Trace: b.Trace, Signature: b.Signature})
	}
	if c := e.Closing; c != nil {
		r.Receipts = append(r.Receipts, evidence.ReceiptRef{Kind: c.Kind, Trace: c.Trace, Signature: c.Signature})
	}
	a.Runs = append(a.Runs, r)
	a.Usage = a.Usage.Plus(facts.Spent())
	a.Private = a.Private || facts.Private || facts.PolicyOr(settings.Policy).Export.Private
	return nil
}

// intactEvidence reads a run that may be live, or may be getting its closing receipt.
func intactEvidence(dir statedir.Run) (e evidence.Evidence, err error) {
	// A record can be read after it is written and before it is signed, so a fault counts only if it is seen twice.
	for range 2 {
		var current *run.Status
		if !fspath.MayExist(dir.Cleared()) {
			current = &run.Status{State: lifecycle.Stopping}
		}
		if e, err = receipt.Gather(dir, current); err != nil || e.Fault == nil {
			return e, err
		}
	}
	return e, hint.With(e.Fault, "see belay verify %s --generation %d", dir.Agent().Name(), dir.Generation())
}
