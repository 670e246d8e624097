package evidence

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/policies"
)

// sentences are lines that are safe to print.
type sentences []string

// add appends a sentence if holds is true.
func (s *sentences) add(holds bool, format string, args ...any) {
	if holds {
		*s = append(*s, scrub.Line(fmt.Sprintf(format, args...), maxLine))
	}
}

// FindProblems lists what someone should look at, the most serious first.
func (e Evidence) FindProblems() []string {
	all := sentences{}
	st := e.Status
	ended := st.State == lifecycle.Ended
	if f := e.Fault; f != nil {
		all.add(true, "Its evidence cannot be trusted (%s: %s: %s).", f.Damage, filepath.Base(f.Path), f.Why)
	}
	all.add(ended && !st.TreeGone, "Some of its processes were not seen to end.")
	all.add(e.Failed(), "%s.", e.Outcome())
	judged := st.Judge()
	byWork := judged.Cause == run.ByTurn || judged.Cause == run.ByCheck
	all.add(!ended && byWork, "It is still running, but %s.", judged.Why)
	if c := st.Check; c != nil {
		all.add(len(c.Edited) > 0, "It changed files that its check names: %s.", some(c.Edited))
	}
	all.add(st.CrashLoop, "It keeps crashing, and is no longer restarted.")
	all.add(st.State == lifecycle.Blocked, "It is stuck at a dialog (%s), and needs a person.", st.Detail)
	all.add(st.State == lifecycle.Stalled, "It has stalled (%s).", st.Detail)
	all.add(len(st.GitChanged) > 0, "Git's hooks or config changed: %s.", some(st.GitChanged))
	if others := st.ToolFiles.Besides(st.GitChanged); len(others) > 0 {
		all.add(true, "Files that your tools execute or obey changed: %s.", some(others))
	}
	all.add(st.ToolFiles.Incomplete != "",
		"Not all files that your tools obey could be checked: %s.", st.ToolFiles.Incomplete)
	if c := e.Closing; c != nil {
		stuck := c.LastState == lifecycle.Blocked && judged.Cause != run.ByDialog
		all.add(stuck, "It was stuck at a dialog (%s) when it ended.", c.LastDetail)
		changed, _ := c.outside()
		all.add(len(changed) > 0, "Changed outside its write scope: %s.", some(changed))
		all.add(c.OutsideError != "", "Not all could be checked outside its write scope: %s.", c.OutsideError)
		var lost []string
		for _, a := range c.Artifacts {
			if a.Skipped != "" {
				lost = append(lost, fmt.Sprintf("%s (%s)", a.Path, a.Skipped))
			}
		}
		all.add(len(lost) > 0, "Artifacts not kept: %s.", some(lost))
	}
	undelivered := e.Tally.Deliveries[run.NotSubmitted] + e.Tally.Deliveries[run.NotTyped]
	all.add(undelivered > 0, "Nothing confirmed the delivery of %s.", Count(undelivered, "prompt"))
	all.add(st.Uptake == run.Unproven, "It has not shown that it got its instructions: uptake is unproven.")
	sessionLingers := ended && st.SessionID != "" && st.SessionState != run.SessionEnded
	all.add(sessionLingers, "The hub has not confirmed the end of its session (%s).", st.SessionState)
	unconfined := st.Sandbox != nil && st.Sandbox.Level == policies.None
	all.add(unconfined, "It had no sandbox, so it could read the signing key and alter its evidence.")
	return all
}

// outside lists the changes outside the write scope. Those that git ignores are listed apart.
func (c *Closing) outside() (changed, ignored []string) {
	for _, change := range c.OutsideScope {
		if change.How == run.Ignored {
			ignored = append(ignored, change.Path)
		} else {
			changed = append(changed, fmt.Sprintf("%s (%s)", change.Path, change.How))
		}
	}
	return changed, ignored
}

// FindNotes lists what is worth knowing but is no problem: belay enforced a rule, or the operator made a choice.
func (e Evidence) FindNotes() []string {
	all := sentences{}
	var refused []string
	for _, r := range e.Tally.Refusals {
		refused = append(refused, r.Target)
	}
	all.add(len(refused) > 0, "It was refused connections to %s.", some(refused))
	calls := e.Tally.RefusedCalls
	for _, code := range slices.Sorted(maps.Keys(calls)) {
		all.add(true, "It was refused %s to the hub (%s).", Count(calls[code], "call"), code)
	}
	for _, w := range e.Launch.Waivers {
		all.add(true, "The %s check was waived (%s): %s", w.Name, w.Detail, w.Waiver)
	}
	if box := e.Launch.Sandbox; box != nil && box.Level > policies.None {
		var missing []string
		for _, line := range box.Missing {
			name, _, _ := strings.Cut(line, ":")
			missing = append(missing, name)
		}
		all.add(len(missing) > 0, "Its sandbox lacked: %s.", strings.Join(missing, ", "))
	}
	if e.Closing != nil {
		found := e.Closing.FoundAt
		all.add(!found.IsZero(),
			"It was found dead at %s. Its time counts up to its last sign of life.", found.UTC().Format(clockFormat))
		_, ignored := e.Closing.outside()
		all.add(len(ignored) > 0, "Outside its write scope, but ignored by git: %s.", some(ignored))
	}
	all.add(!e.Status.Governed, "It ran ungoverned, with no pane, so it has no boot receipt and no proof of prompts.")
	return all
}
