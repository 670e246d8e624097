package proof

import (
	"errors"
	"slices"
	"testing"

	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/policies"
)

func TestAnAcceptanceHoldsForOneExactChange(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	unseen := p.work(p.root, "unseen", "x")
	work := p.work(unseen, "cart.py", "round(sum)\n")
	later := p.work(work, "cart.py", "0\n")
	p.commit("other", "main has moved on\n")
	said := func(reviewer string, accepted bool, base, commit string) evidence.Verdict {
		v := run.QAVerdict{Base: base, Commit: commit, Accepted: accepted, Reason: "It rounds twice"}
		return evidence.Verdict{Reviewer: reviewer, QAVerdict: v}
	}
	yes, no := said("qa", true, p.root, work), said("qa", false, p.root, work)
	type verdicts = []evidence.Verdict
	for name, c := range map[string]struct {
		verdicts verdicts
		work     string
		refusal  string
	}{
		"none":             {nil, work, "no reviewer has accepted"},
		"accepted":         {verdicts{yes}, work, ""},
		"changed since":    {verdicts{yes}, later, "the work is now"},
		"saw only a part":  {verdicts{said("qa", true, unseen, work)}, work, "another change"},
		"by its author":    {verdicts{said("cart", true, p.root, work)}, work, "does not let it land"},
		"withdrawn":        {verdicts{yes, no}, work, "qa rejected it: It rounds twice"},
		"reconsidered":     {verdicts{no, yes}, work, ""},
		"one of two":       {verdicts{no, said("qa2", true, p.root, work)}, work, "qa rejected it"},
		"mended, accepted": {verdicts{no, said("qa", true, p.root, later)}, later, ""},
	} {
		a := cart(policies.Land{RequireAcceptance: true}, ".")
		a.Verdicts = c.verdicts
		g, err := Admit(t.Context(), p.repo, a, p.change(c.work))
		if c.refusal != "" {
			wantError(t, err, c.refusal)
		}
		if errors.Is(err, ErrRefused) != (c.refusal != "") || err == nil && !slices.Equal(g.Accepters(), []string{"qa"}) {
			t.Errorf("%s: got %+v, %v", name, g, err)
		}
	}

	a := anyone()
	a.Verdicts = verdicts{no}
	if g, err := Admit(t.Context(), p.repo, a, p.change(work)); err != nil || len(g.Verdicts) != 1 {
		t.Errorf("with no rule, a rejection is only recorded: got %+v, %v", g, err)
	}
}

func TestTheWriteScope(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	inside := p.work(p.root, "src/cart.py", "x")
	p.git("checkout", "-q", "--detach", inside)
	p.git("mv", "README", "src/README")
	moved := p.commit("src/cart.py", "y")
	p.git("update-index", "--add", "--cacheinfo", "160000,"+p.root+",vendor")
	p.git("commit", "-qm", "Add a submodule")
	submodule := p.git("rev-parse", "HEAD")
	beside := p.work(inside, "src2/x", "x")
	p.commit("other", "the branch's own change is not the author's\n")
	for _, c := range []struct {
		scope         []string
		work, outside string
	}{
		{[]string{"src"}, inside, ""},
		{[]string{"docs", "s*/*.py"}, inside, ""},
		{[]string{"."}, submodule, ""},
		{[]string{}, inside, "src/cart.py"},
		{[]string{"*.py"}, inside, "src/cart.py"},
		{[]string{"src"}, beside, "src2/x"},
		{[]string{"src"}, moved, "README"},
		{[]string{"src", "README"}, submodule, "vendor"},
	} {
		change := p.change(c.work)
		_, err := Admit(t.Context(), p.repo, cart(policies.Land{WithinWriteScope: true}, c.scope...), change)
		if c.outside != "" {
			wantError(t, err, "it changes "+c.outside+", outside")
		} else if err != nil {
			t.Errorf("%v: %v", c.scope, err)
		}
		g, err := Admit(t.Context(), p.repo, cart(policies.Land{}, c.scope...), change)
		if err != nil || g.WithinWriteScope != (c.outside == "") {
			t.Errorf("%v with no rule: got %+v, %v", c.scope, g, err)
		}
	}
}

func TestOnlyTheOperatorDropsARule(t *testing.T) {
	strict := policies.Land{RequireAcceptance: true, WithinWriteScope: true}
	a := cart(strict, "src")
	loose := evidence.AuthorRun{Manager: "lead", Grants: evidence.RunGrants{WriteScope: []string{"."}}}
	a.Runs = append(a.Runs, loose)
	if a.Required() != strict || a.mayChange("README") || !a.mayChange("src/a") {
		t.Errorf("a manager's run has loosened the rules to %+v", a.Required())
	}
	loose.Manager = ""
	a.Runs = append(a.Runs, loose)
	if a.Required() != (policies.Land{}) || !a.mayChange("README") {
		t.Errorf("the operator's run has left the rules at %+v", a.Required())
	}

	manager := policies.Default()
	manager.Land = strict
	if given, _ := manager.Delegate(policies.Default()); given.Land != strict {
		t.Errorf("a manager can start an agent with the rules %+v", given.Land)
	}
}

func TestWhoMayReview(t *testing.T) {
	settings := func(name string, edit func(*spec.Resolved)) spec.Resolved {
		r := spec.Resolved{Name: name}
		r.Seat.MayQAAccept, r.View.Read = true, []string{"/shop"}
		r.Clone = &spec.Clone{Repo: "/shop", Path: "/state/" + name + "/shop", Sub: "."}
		if edit != nil {
			edit(&r)
		}
		return r
	}
	author := settings("cart", nil)
	inClone := func(r *spec.Resolved) { r.View.Read = []string{r.Clone.Path} }
	for _, reviewer := range []spec.Resolved{settings("qa", nil), settings("qa", inClone)} {
		if err := (Reviewer{Settings: reviewer}).CheckMayReview("cart", author); err != nil {
			t.Errorf("a reviewer that reads %s: %v", reviewer.View.Read, err)
		}
	}
	for want, reviewer := range map[string]spec.Resolved{
		"lacks may_qa_accept": settings("qa", func(r *spec.Resolved) { r.Seat.MayQAAccept = false }),
		"your own work":       author,
		"you report to it":    settings("qa", func(r *spec.Resolved) { r.Origin.Manager = "cart" }),
		"that you can read":   settings("qa", func(r *spec.Resolved) { r.View.Read = []string{"/blog"} }),
	} {
		wantError(t, Reviewer{Settings: reviewer}.CheckMayReview("cart", author), want)
	}
}

func TestPathsInAStatement(t *testing.T) {
	r := spec.Resolved{Home: "/home/ann"}
	r.Clone = &spec.Clone{Path: "/home/ann/state/cart/shop"}
	paths := []string{r.Clone.Path, r.Clone.Path + "/src", r.Clone.Borrowed(), "/home/ann/go", "/home/anna", "/usr"}
	if got := portablePaths(r, paths); !slices.Equal(got, []string{".", "/home/anna", "/usr", "src", "~/go"}) {
		t.Errorf("the paths are %q", got)
	}
	r.Scope = []string{r.Clone.Path + "/src/*.py", "/home/ann/go", r.Clone.Path + "2"}
	if got := writeScope(r); !slices.Equal(got, []string{"src/*.py"}) {
		t.Errorf("the scope is %q", got)
	}
}
