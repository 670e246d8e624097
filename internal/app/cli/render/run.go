package render

import (
	"fmt"
	"os"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/feed"
	"github.com/belay/belay/supervisor"
)

// WarnChanges lists the files that a run changed and that the operator's own tools would execute or obey.
func WarnChanges(st supervisor.Status) {
	for _, path := range st.GitChanged {
		Say("%s: %s changed during the run; look at it before you run git there", st.Name, scrub.Line(path, 400))
	}
	switch report := st.ToolFiles; {
	case report.Count > 0:
		Say("%s: files that your tools execute or obey changed during the run; look at them first", st.Name)
		for _, line := range report.Lines() {
			fmt.Fprintln(os.Stderr, "  "+scrub.Text(line))
		}
	case report.Incomplete != "":
		Say("%s: cannot check all the files that your tools execute or obey: %s", st.Name, report.Incomplete)
	}
}

// DescribeCheck returns the result of a pre-launch check as one line.
func DescribeCheck(c supervisor.Check) string {
	if c.Result == run.Waived {
		return scrub.Line(c.Detail+"; waived: "+c.Waiver, 2000)
	}
	return scrub.Line(c.Detail, 2000)
}

// DescribeEdits says how a run's current policy differs from its policy files.
func DescribeEdits(st supervisor.Status) (lines []string) {
	if st.Policy == nil {
		return nil
	}
	if st.Policy.Error != "" {
		lines = append(lines, "broken, so the last good policy holds: "+scrub.Line(st.Policy.Error, 2000))
	}
	for _, c := range st.Policy.AtRestart {
		lines = append(lines, "waits for belay restart: "+c.String())
	}
	for _, c := range st.Policy.Wider {
		lines = append(lines, "grants more access, so not applied: "+c.String())
	}
	if len(st.Policy.Wider) > 0 {
		lines = append(lines, fmt.Sprintf("if that is your edit: belay policy apply %s --accept=%s", st.Name, st.Policy.ID))
	}
	return lines
}

// Screen prints an agent's screen.
func Screen(s adapters.Screen) error {
	for _, line := range s.Lines {
		if _, err := fmt.Println(scrub.Text(line)); err != nil {
			return exit.Error{Err: err, Code: exit.CodeFailure}
		}
	}
	return nil
}

// Run reports a run that a command has changed.
func Run(st supervisor.Status, asJSON bool) error {
	if asJSON {
		return JSON(st)
	}
	Say("%s (generation %d): %s", st.Name, st.Generation, feed.Describe(st))
	WarnRun(st)
	return nil
}

// WarnRun prints the warnings from a run's pre-launch checks, or from its end.
func WarnRun(st supervisor.Status) {
	for _, c := range st.Checks {
		if c.Result == run.Warn && st.State != lifecycle.Ended {
			Say("%s: %s; %s", st.Name, c.Detail, c.Fix)
		}
	}
	WarnEnd(st)
}

// WarnSkills names the skills that a run had to do without.
func WarnSkills(st supervisor.Status) {
	for _, c := range st.Checks {
		if c.Name == "skill" && c.Result == run.Warn {
			Say("%s: %s", st.Name, c.Detail)
		}
	}
}

// WarnEnd says what the operator must know about how a run ended.
func WarnEnd(st supervisor.Status) {
	WarnChanges(st)
	if st.State == lifecycle.Ended {
		SayWork(st.Name, st.Work)
	}
	if st.State == lifecycle.Ended && !st.TreeGone {
		Say("%s: some of its processes were not seen to end, so it is not restarted", st.Name)
	}
	if st.SessionState == run.SessionPending {
		Say("%s: the hub has not confirmed the end of its session; belay retries until it does or the session expires",
			st.Name)
	}
}
