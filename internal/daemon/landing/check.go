package landing

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/check"
	"github.com/belay/belay/internal/sandbox/clone"
)

// maxEdited bounds the list of the check's files that a landing changes.
const maxEdited = 20

// runChecks runs the check on the merged tree. If the work edits the check's own script, the check must also pass with
// the script that the branch has.
func (a *attempt) runChecks(ctx context.Context) error {
	command := cmp.Or(a.job.Check, a.job.Command)
	if command == "" {
		return nil
	}
	verdict, err := a.try(ctx, a.trial, command)
	if err != nil {
		return err
	}
	for _, c := range a.named(command) {
		if len(verdict.Edited) < maxEdited {
			verdict.Edited = append(verdict.Edited, scrub.Line(c, 300))
		}
	}
	a.result.Check = &verdict.TurnCheck
	if !verdict.Passed {
		err := fmt.Errorf("merged with %s, its check %s", a.result.Branch, verdict.Verdict())
		return outcomeError{run.LandingCheckFailed, hint.With(err, "%s", a.adviceOnFailure(verdict))}
	}
	a.check = &evidence.LandingCheck{
		Command: verdict.Command, AtLanding: a.job.Check != "", Setup: a.job.Clone.Setup, ExitCode: *verdict.ExitCode,
		Passed: verdict.Passed, Seconds: verdict.Seconds, Sandbox: verdict.Sandbox, Edited: verdict.Edited,
		LeftOut: verdict.LeftOut,
	}
	if len(verdict.LeftOut) > 0 {
		a.note("its check ran without %s", somePaths(verdict.LeftOut))
	}
	return a.checkUnedited(ctx, command)
}

// adviceOnFailure does not send the work back for want of dependencies, since the agent cannot bring those.
func (a *attempt) adviceOnFailure(verdict Verdict) string {
	const notFound = 127
	handBack := "have the agent mend that: " + a.again("--hand-back")
	missing := clone.MissingDependencies(a.job.Clone)
	if len(missing) == 0 {
		return handBack
	}
	install := fmt.Sprintf("the check ran in a fresh checkout, with no %s. If it needs that, land with "+
		"--check 'INSTALL && CHECK', and start agents with --setup or --copy", strings.Join(missing, " or "))
	if verdict.ExitCode != nil && *verdict.ExitCode == notFound {
		return install
	}
	return install + ". Or " + handBack
}

// try returns a verdict only if that is about the work.
func (a *attempt) try(ctx context.Context, commit, command string) (Verdict, error) {
	verdict, err := a.job.Try(ctx, commit, command)
	if err != nil {
		return verdict, fmt.Errorf("cannot run its check: %w", cmp.Or(ctx.Err(), err))
	}
	return verdict, nil
}

// named returns the changed paths that a command names.
func (a *attempt) named(command string) []string {
	var paths []string
	for _, c := range a.changes {
		paths = append(paths, "/"+c.Path)
	}
	paths = check.Named(command, path.Join("/", a.job.Clone.Sub), paths)
	for i := range paths {
		paths[i] = paths[i][1:]
	}
	return paths
}

func (a *attempt) checkUnedited(ctx context.Context, command string) error {
	originals, err := a.originalScripts(ctx, command)
	if err != nil {
		return err
	}
	if len(originals) == 0 {
		if len(a.check.Edited) > 0 {
			a.note("it changes %s, which its check names", somePaths(a.check.Edited))
		}
		return nil
	}
	var paths []string
	for _, c := range originals {
		paths = append(paths, c.Path)
	}
	files, branch := somePaths(paths), a.result.Branch
	if a.job.Accept {
		a.check.EditsAccepted = true
		a.note("accepted: it changes %s, which its check runs", files)
		return nil
	}
	commit, err := a.withOriginals(ctx, originals)
	if err != nil {
		return err
	}
	verdict, err := a.try(ctx, commit, command)
	if err != nil {
		return err
	}
	if verdict.Passed {
		a.check.PassedUnedited = true
		a.note("it changes %s, which its check runs; the check also passed with the version on %s", files, branch)
		return nil
	}
	verdict.Edited = a.check.Edited
	verdict.Why = fmt.Sprintf("%s with %s as it is on %s", verdict.Verdict(), files, branch)
	a.result.Check = &verdict.TurnCheck
	err = fmt.Errorf("it changes its own check, which passes only with that change: it %s", verdict.Why)
	return outcomeError{run.LandingCheckFailed,
		hint.With(err, "see belay diff %s; if you agree with the new check: %s", a.job.Name, a.again("--accept"))}
}
