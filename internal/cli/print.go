package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/hint"
	"github.com/belay/belay/internal/lifecycle"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/scrub"
	"github.com/belay/belay/supervisor"
)

func printJSON(v any) error {
	e := json.NewEncoder(os.Stdout)
	e.SetIndent("", "  ")
	e.SetEscapeHTML(false)
	return e.Encode(v)
}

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

func warnGit(st supervisor.Status) {
	for _, path := range st.GitChanged {
		say("%s: %s changed during the run; look at it before you run git there", st.Name, scrub.Line(path, 400))
	}
}

// warnEnd says what an operator must know of how a run ended.
func warnEnd(st supervisor.Status) {
	warnGit(st)
	if st.SessionState == run.SessionPending {
		say("%s: the hub has not confirmed the end of its session; belay retries until it does or the session expires", st.Name)
	}
}

// describe is a state, with whatever refines it in brackets.
func describe(st supervisor.Status) string {
	var notes []string
	add := func(when bool, note string) {
		if when {
			notes = append(notes, note)
		}
	}
	add(st.Detail != "", st.Detail)
	add(st.Inferred, "inferred")
	if st.State == lifecycle.Ended {
		add(true, string(st.EndReason))
		if st.ExitCode != nil {
			add(st.EndReason == lifecycle.Exited || st.EndReason == lifecycle.Killed, fmt.Sprintf("code %d", *st.ExitCode))
		}
	}
	add(!st.RestartAt.IsZero(), "restarting")
	add(st.CrashLoop, "crash loop")
	add(len(st.GitChanged) > 0, "git hooks or config changed")
	add(st.Policy != nil && st.Policy.Error != "", "policy broken")
	add(st.Policy != nil && len(st.Policy.Wider) > 0, "policy edited")
	if len(notes) == 0 {
		return string(st.State)
	}
	return fmt.Sprintf("%s (%s)", st.State, strings.Join(notes, ", "))
}

// age is a length of time in its one largest unit.
func age(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(0, d/time.Second))
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/(24*time.Hour))
}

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
