package feed

import (
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

// Describe returns a run's state, with any details in brackets. It is safe to print.
func Describe(st run.Status) string {
	var notes []string
	add := func(when bool, note string) {
		if when {
			notes = append(notes, note)
		}
	}
	add(st.Detail != "", scrub.Line(st.Detail, maxText))
	add(st.Inferred, "inferred")
	if st.EndedAsPlanned() {
		add(st.Judge().Outcome == run.Done, string(run.Done))
	} else if st.State == lifecycle.Ended {
		add(true, string(st.EndReason))
		if st.ExitCode != nil {
			add(st.EndReason == lifecycle.Exited || st.EndReason == lifecycle.Killed, fmt.Sprintf("code %d", *st.ExitCode))
		}
	}
	// If the detail or the end reason already shows a failure, the outcome is left out.
	if judged := st.Judge(); judged.Bad() && st.Detail == "" && st.State != lifecycle.Blocked {
		word := string(judged.Outcome)
		if judged.Cause == run.ByCheck {
			word = "check " + word
		}
		add(judged.Cause != run.ByEnd || st.EndReason == lifecycle.Stopped, word)
	}
	add(st.Check != nil && st.Check.Running, "checking")
	add(st.Landed != nil, "landed")
	add(!st.RestartAt.IsZero(), "restarting")
	add(len(st.Asking) > 0, "asks for a host")
	add(st.CrashLoop, "crash loop")
	add(len(st.GitChanged) > 0, "git hooks or config changed")
	add(len(st.GitChanged) == 0 && st.ToolFiles.Count > 0, "tool settings changed")
	add(st.Policy != nil && st.Policy.Error != "", "policy broken")
	add(st.Policy != nil && len(st.Policy.Wider) > 0, "policy edited")
	if len(notes) == 0 {
		return string(st.State)
	}
	return fmt.Sprintf("%s (%s)", st.State, strings.Join(notes, ", "))
}

// Age formats a length of time in its largest unit only.
func Age(d time.Duration) string {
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
