package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/supervisor"
)

// runFailure puts the judgement on a run that did not go well into words, with its exit code.
func runFailure(st supervisor.Status) failure {
	j := st.Judge()
	var f failure
	switch j.Cause {
	case run.ByDialog:
		kind := st.Detail
		if st.State == lifecycle.Ended {
			kind = st.LastDetail
		}
		f.error = hint.With(fmt.Errorf("%s is blocked at a dialog (%s)", st.Name, kind),
			"give the harness its own flag for running tools unasked; the sandbox still holds")
	case run.ByPrompt:
		f = sendError(st.Name, *st.Prompt)
	case run.ByTurn:
		f.error, f.quoted = errors.New(st.Name+": "+j.Why), st.LastLines
		if st.Error != "" {
			f.error = fmt.Errorf("%w: %s", f.error, st.Error)
		}
	default:
		f = endError(st, "")
		if j.Why != "" {
			f.error = fmt.Errorf("%w; %s", f.error, j.Why)
		}
	}
	if st.Detail == run.BadKey || st.LastDetail == run.BadKey {
		f.error = hint.With(f.error, "%s", keyAdvice(st.Harness))
	}
	f.code = j.ExitCode
	return f
}

// keyAdvice names the variables from which a harness has its key.
func keyAdvice(harnessName string) string {
	profile, _ := harness.Find(harnessName, "", harness.UserDir()) // with no profile, no variable is named
	var names []string
	for _, name := range profile.Env {
		if os.Getenv(name) != "" && (strings.HasSuffix(name, "_KEY") || strings.HasSuffix(name, "_TOKEN")) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return "check the agent's key or login"
	}
	return "check " + strings.Join(names, " and ")
}
