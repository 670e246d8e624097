package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/feed"
	"github.com/belay/belay/supervisor"
)

func printScreen(s adapters.Screen) error {
	for _, line := range s.Lines {
		if _, err := fmt.Println(scrub.Text(line)); err != nil {
			return failure{error: err, code: exitFailure}
		}
	}
	return nil
}

// printRun reports a run that a command has changed.
func printRun(st supervisor.Status, asJSON bool) error {
	if asJSON {
		return printJSON(st)
	}
	say("%s (generation %d): %s", st.Name, st.Generation, describe(st))
	warnRun(st)
	return nil
}

func warnRun(st supervisor.Status) {
	for _, c := range st.Checks {
		if c.Result == run.Warn && st.State != lifecycle.Ended {
			say("%s: %s; %s", st.Name, c.Detail, c.Fix)
		}
	}
	warnEnd(st)
}

// warnSkills names the skills that a run had to do without.
func warnSkills(st supervisor.Status) {
	for _, c := range st.Checks {
		if c.Name == "skill" && c.Result == run.Warn {
			say("%s: %s", st.Name, c.Detail)
		}
	}
}

// warnEnd says what an operator must know of how a run ended.
func warnEnd(st supervisor.Status) {
	warnChanges(st)
	if st.State == lifecycle.Ended && !st.TreeGone {
		say("%s: some of its processes were not seen to end, so it is not restarted", st.Name)
	}
	if st.SessionState == run.SessionPending {
		say("%s: the hub has not confirmed the end of its session; belay retries until it does or the session expires", st.Name)
	}
}

var describe, age = feed.Describe, feed.Age

// endError says why a run ended that should not have.
func endError(st supervisor.Status, when string) failure {
	text := fmt.Sprintf("%s ended%s (%s)", st.Name, when, st.EndReason)
	switch {
	case st.EndReason == lifecycle.LaunchFailed:
		text = st.Error
	case st.Error != "":
		text += ": " + st.Error
	case st.ExitCode != nil && st.EndReason == lifecycle.Exited:
		text = fmt.Sprintf("%s exited%s with code %d", st.Name, when, *st.ExitCode)
	case st.ExitCode != nil && st.EndReason == lifecycle.Killed:
		text = fmt.Sprintf("%s was killed%s by signal %d (exit code %d)", st.Name, when, *st.ExitCode-128, *st.ExitCode)
	}
	advice := ""
	if !st.RestartAt.IsZero() {
		advice = "its restart policy will start it again; belay stop " + st.Name + " ends that"
	}
	return failure{error: hint.With(errors.New(text), "%s", cmp.Or(st.Hint, advice)), code: exitFailure, quoted: st.LastLines}
}

// sendError says why a prompt did not go in.
func sendError(name string, r supervisor.Result) failure {
	err := fmt.Errorf("the prompt for %s was %s: %s", name, strings.ReplaceAll(string(r.Verdict), "_", " "), r.Reason)
	return failure{error: hint.With(err, "%s", strings.ReplaceAll(r.Hint, "NAME", name)), code: exitFailure, quoted: r.Screen}
}
