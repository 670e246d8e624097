package exit

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/feed"
	"github.com/belay/belay/supervisor"
)

// OfRun returns the error and the exit code for a run that did not go well.
func OfRun(st supervisor.Status) Error {
	j := st.Judge()
	var f Error
	switch j.Cause {
	case run.ByDialog:
		kind := st.Detail
		if st.State == lifecycle.Ended {
			kind = st.LastDetail
		}
		f.Err = hint.With(fmt.Errorf("%s is blocked at a dialog (%s)", st.Name, kind),
			"pass the agent CLI its own flag for running tools unasked; the sandbox still applies")
	case run.ByPrompt:
		f = OfPrompt(st.Name, *st.Prompt)
	case run.ByCheck:
		f.Err = hint.With(fmt.Errorf("%s: %s: %.200s", st.Name, j.Why, st.Check.Command),
			"belay result %s shows what the check printed", st.Name)
	case run.ByWork:
		f.Err = hint.With(errors.New(st.Name+": "+j.Why), "it is still in the clone; belay result %s says why", st.Name)
	case run.ByTurn:
		f.Err = errors.New(st.Name + ": " + j.Why)
		f.Quoted = st.LastLines
		if st.Error != "" {
			f.Err = fmt.Errorf("%w: %s", f.Err, st.Error)
		}
	default:
		f = OfEnd(st, "")
		if j.Why != "" {
			f.Err = fmt.Errorf("%w; %s", f.Err, j.Why)
		}
	}
	if st.Detail == run.BadKey || st.LastDetail == run.BadKey {
		f.Err = hint.With(f.Err, "%s", keyAdvice(st.Harness))
	}
	if j.ExitCode == CodeUsage && hint.Of(f.Err) == "" { // or belay's own help would be offered
		f.Err = hint.With(f.Err, "that code is the agent's own; many programs give it for a wrong argument")
	}
	f.Code = j.ExitCode
	return f
}

// keyAdvice names the variables from which an agent CLI took its key.
func keyAdvice(harnessName string) string {
	profile, _ := harness.Find(harnessName, "", harness.UserDir()) // with no profile, no variable is named
	var names, empty []string
	for _, name := range profile.Env {
		value, set := os.LookupEnv(name)
		switch {
		case !set || !strings.HasSuffix(name, "_KEY") && !strings.HasSuffix(name, "_TOKEN"):
		case value == "": // as a CI gives a secret that is missing
			empty = append(empty, name)
		default:
			names = append(names, name)
		}
	}
	switch {
	case len(names) > 0:
		return "check " + strings.Join(names, " and ")
	case len(empty) > 0:
		return "check the agent's key or login: " + empty[0] + " is empty"
	}
	return "check the agent's key or login"
}

// OfEnd says why a run ended unexpectedly. when is empty, or a phrase such as " at start".
func OfEnd(st supervisor.Status, when string) Error {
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
	return Error{Err: hint.With(errors.New(text), "%s", cmp.Or(st.Hint, advice)), Code: CodeFailure, Quoted: st.LastLines}
}

// OfPrompt says why a prompt was not delivered.
func OfPrompt(name string, r supervisor.Result) Error {
	err := fmt.Errorf("the prompt for %s was %s: %s", name, strings.ReplaceAll(string(r.Verdict), "_", " "), r.Reason)
	return Error{Err: hint.With(err, "%s", strings.ReplaceAll(r.Hint, "NAME", name)), Code: CodeFailure, Quoted: r.Screen}
}

// OfBoot returns an error if an agent died at start with a code other than 0, or if its prompt was not delivered.
func OfBoot(st supervisor.Status, prompted bool) (failed error) {
	switch {
	case st.State == lifecycle.Ended && !st.Finished():
		failed = OfEnd(st, " at start")
	case prompted && st.Prompt != nil && !st.Prompt.Verdict.OK():
		failed = OfPrompt(st.Name, *st.Prompt)
	case prompted && st.Prompt == nil:
		failed = OfPrompt(st.Name, supervisor.Result{
			Verdict: "not confirmed", Reason: "the agent is " + feed.Describe(st),
			Hint: "look with belay read NAME, and answer with belay keys NAME; a prompt not yet typed waits two minutes",
		})
	}
	return failed
}
