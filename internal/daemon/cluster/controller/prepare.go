package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/policies"
)

// prepare turns a request into the settings that the supervisor needs before a pod has resolved it.
func (c *controller) prepare(ctx context.Context, r api.PodRequest) (spec.Resolved, error) {
	q := r.Request
	if err := checkRequest(r); err != nil {
		return spec.Resolved{}, err
	}
	profile, err := harness.Find(q.Harness, q.Command[0], harness.UserDir())
	if err != nil {
		return spec.Resolved{}, err
	}
	s := spec.Resolved{
		Version: spec.Version, Name: q.Name, Command: q.Command, Harness: profile, Prompt: q.Prompt, Origin: q.Origin,
		Artifacts: q.Artifacts, Actions: q.Actions, Pod: &r.Pod,
	}
	s.Sources = spec.Sources{Given: *q.Rules, Caps: spec.Caps{USD: q.MaxCost, Tokens: q.MaxTokens}}
	s.Policy = *q.Rules
	s.Policy.Budget = s.Sources.Caps.Limit(s.Policy.Budget)
	// With no sandbox, the agent could read its pod's ticket and keys.
	s.Policy.Sandbox.Level = max(s.Policy.Sandbox.Level, policies.Landlock)
	s.Built = s.Policy.Sandbox
	s.HarnessName = profile.Name
	s.Asked.Env = slices.Sorted(slices.Values(q.Env))
	s.Substrate = podSubstrate
	s.Timeout = policies.Duration{Duration: q.Timeout}
	s.Restart = cmp.Or(lifecycle.Restart(q.Restart), lifecycle.Never)
	s.Seat = q.Seat
	s.Seat.Role = cmp.Or(q.Seat.Role, spec.DefaultRole(q.Name))
	s.Check = spec.Check{Command: q.Check, Attempts: q.Attempts, Timeout: policies.Duration{Duration: q.CheckTimeout}}
	s.View.Dir = q.Dir
	if r.Clone != nil {
		clone := *r.Clone
		clone.Common = c.projects.gitDir(r.Project)
		clone.Path = spec.ClonePath(c.Dir.Agent(q.Name).Clone(), clone.Repo) // which only the pod has
		clone.Branch, clone.Setup = spec.BranchPrefix+q.Name, q.Setup
		s.Clone = &clone
	}
	if !slices.Contains([]lifecycle.Restart{lifecycle.Never, lifecycle.OnFailure, lifecycle.Always}, s.Restart) {
		return s, hint.With(fmt.Errorf("unknown restart policy %q", s.Restart), "use never, on-failure or always")
	}
	if err := errors.Join(s.Check.Validate(), s.Sources.Caps.Check(), c.checkClone(ctx, r)); err != nil {
		return spec.Resolved{}, err
	}
	trial := placement{Pod: "belay-trial", PlacedRun: api.PlacedRun{Recipe: s}}
	if _, err := c.describePod(trial); err != nil {
		return spec.Resolved{}, err
	}
	return s, c.secrets.use(r.Keys, q.Name)
}

// checkRequest refuses what cannot work in a pod.
func checkRequest(r api.PodRequest) error {
	q := r.Request
	if err := spec.CheckName(q.Name); err != nil {
		return err
	}
	hasValue := func(entry string) bool { return strings.Contains(entry, "=") }
	switch {
	case len(q.Command) == 0 || q.Command[0] == "":
		return hint.With(errors.New("cannot start an agent with no command"), "put the command after --")
	case q.Rules == nil || slices.ContainsFunc(q.Env, hasValue):
		return errors.New("a request for a pod must hold its policy, and no variable's value")
	case q.Rules.Sandbox.MaxLevel < policies.Landlock:
		return hint.With(errors.New("cannot run an agent with no sandbox in a pod: it could read the pod's keys"),
			"take max_level out of its policy")
	}
	onlyHere := map[string]bool{
		"a worktree": q.Branch != "", "an identity on another hub": q.Identity != "" || q.LentHub != "",
		"copies of untracked files": len(q.Copy) > 0, "pipes": q.Pipes, "your ssh agent": q.Rules.Sandbox.SSHAgent,
		"a substrate other than builtin": !slices.Contains([]string{"", "auto", podSubstrate.Name}, q.Substrate),
	}
	for _, what := range slices.Sorted(maps.Keys(onlyHere)) {
		if onlyHere[what] {
			return hint.With(fmt.Errorf("cannot give %s %s in a cluster", q.Name, what), "leave that out, or run it on a host")
		}
	}
	return nil
}

func (c *controller) checkClone(ctx context.Context, r api.PodRequest) error {
	switch clone := r.Clone; {
	case clone == nil && r.Project == "":
		return nil
	case clone == nil || !filepath.IsLocal(cmp.Or(clone.Sub, ".")):
		return errors.New("a request for a pod with a project must describe its clone")
	case !c.projects.has(ctx, r.Project, clone.Commit):
		return fmt.Errorf("the controller does not have the commit %.64q of the project %.64q", clone.Commit, r.Project)
	}
	return nil
}
