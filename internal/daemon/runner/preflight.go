package runner

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/agent/preflight"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/runlog"
)

// Ready makes the supervisor's pre-launch checks, and starts nothing.
func (rn *Runner) Ready(recipe spec.Resolved, secrets spec.Secrets) []run.Check {
	_, checks := rn.cheapChecks(recipe, secrets)
	return append(checks, preflight.Budget(recipe))
}

// cheapChecks makes the checks that every launch makes. The keeper finds a spent budget itself,
// so that the run ends for that reason.
func (rn *Runner) cheapChecks(r spec.Resolved, secrets spec.Secrets) (adapters.Info, []run.Check) {
	info, err := rn.Panes.Probe(rn.Life.Context(), r.Substrate)
	checks := []run.Check{preflight.Outcome("substrate", strings.TrimSpace(info.Substrate+" "+info.Version), err)}
	if err == nil {
		checks = append(checks, preflight.Tier(r, info))
	}
	checks = append(checks, preflight.Harness(r), preflight.Auth(r, secrets, rn.Dir.Agent(r.Name)))
	checks = append(checks, preflight.Skills(r)...)
	checks = append(checks, preflight.Encryption(rn.Dir.Keyring())...)
	if r.Identity == "" {
		checks = append(checks, preflight.Outcome("hub", "the embedded one", rn.Hub.Err()))
	}
	return info, checks
}

// checkRequest refuses a request before anything is written for it. It notes the results in the first event.
func (rn *Runner) checkRequest(q *launchRequest) error {
	r := q.recipe
	var secrets spec.Secrets
	if q.secrets != nil {
		secrets = *q.secrets
	} else {
		secrets, _ = runlog.LoadSecrets(rn.Dir.Agent(r.Name)) // the keeper says why they cannot be read
	}
	info, checks := rn.cheapChecks(r, secrets)
	if r.Substrate.Name == spec.Plain && q.client == nil {
		err := errors.New("cannot run a background agent on plain, which is the caller's own terminal")
		return hint.With(err, "use belay run, or another --substrate")
	}
	if w := (*git.Worktree)(r.Worktree); w != nil && !w.Exists() {
		err := fmt.Errorf("cannot start %s: its worktree %s has been removed", r.Name, w.Path)
		return hint.With(err, "belay up makes it again, from its branch")
	}
	if err := preflight.Err(checks); err != nil {
		return err
	}
	q.created.Substrate = info
	q.created.Checks = slices.DeleteFunc(checks, func(c run.Check) bool { return c.Result == run.Pass })
	return nil
}
