package receipt

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trace"
	"github.com/belay/belay/policies"
)

// bootWindow is how long after the start a dialog can still be part of the boot.
const bootWindow = 2 * time.Minute

// runHistory is one reading of a run's recipe and trace.
type runHistory struct {
	dir    statedir.Run
	recipe spec.Resolved
	facts  run.Facts
	last   evidence.Header
	git    run.Baseline
	pid    int
	// changed is what the whole run changed, and sandboxed a time before the agent could change anything.
	changed   run.FilesChanged
	sandboxed time.Time

	// boot is the last record that told something of the start, and booted the facts then.
	boot   evidence.Header
	booted run.Facts
	// first is the state that the agent came up in.
	first run.Observed

	tally    evidence.Tally
	opened   time.Time
	timeline []evidence.Span
	gap      run.Gap
	// closed is when the session was last counted up to, and found when the run was found dead, if it was.
	closed, found time.Time
}

func newHistory(dir statedir.Run) *runHistory {
	return &runHistory{
		dir:   dir,
		first: run.Observed{State: lifecycle.Starting},
		tally: evidence.Tally{Deliveries: map[run.Verdict]int{}, Refusals: []run.Refused{}},
	}
}

// readHistory returns, with an error, what came before the damage.
func readHistory(dir statedir.Run) (*runHistory, error) {
	s := newHistory(dir)
	var unread, damage error
	s.recipe, unread = runlog.LoadRecipe(dir)
	s.facts, damage = runlog.Replay(dir, s.add)
	f := s.facts
	s.tally.Budget = f.PolicyOr(s.recipe.Policy).Budget
	s.tally.Tokens = run.Usage{
		Input:  f.Tokens.Input - f.Created.Tokens.Input,
		Output: f.Tokens.Output - f.Created.Tokens.Output,
	}
	s.tally.Usage, s.tally.ReportedUsage = f.Charges.Counted(), f.Charges.Uncounted()
	s.tally.CostUSD = s.tally.Usage.Cost()
	s.tally.CredentialsSent = f.CredentialsSent
	s.sessionUntil(time.Now())
	return s, errors.Join(unread, damage)
}

func (s *runHistory) add(rec trace.Record, event run.Event, f *run.Facts) {
	if pruned, ok := event.(*run.Pruned); ok {
		s.resume(rec, pruned.Gap)
	}
	s.last = evidence.Header{Version: evidence.Version, Time: rec.Time, Trace: rec.Mark()}
	ofBoot := false
	switch e := event.(type) {
	case *run.Baseline:
		s.git = *e
	case *run.Sandboxed:
		s.sandboxed = rec.Time
	case *run.FilesChanged:
		if e.Turn == 0 {
			s.changed = *e
		}
	case *run.Launched:
		s.pid = e.Agent.PID
		ofBoot = true
	case *run.Briefed, *run.BriefingConfirmed:
		ofBoot = true
	case *run.Observed:
		// An agent CLI can look ready, and then put up a dialog before it has been given anything.
		lateDialog := e.State == lifecycle.Blocked && len(s.tally.Deliveries) == 0 && rec.Time.Sub(f.StartedAt) < bootWindow
		ofBoot = s.first.State == lifecycle.Starting || s.first.State == lifecycle.Blocked || lateDialog
		if ofBoot {
			s.first = *e
		}
	case *run.Delivered:
		s.tally.Deliveries[e.Verdict]++
		ofBoot = e.ID == run.BootPrompt
	case *run.CallCounts:
		s.tally.Messages, s.tally.RefusedCalls = e.Messages, e.Refused
	case *run.Created:
		for _, rule := range e.Allowed {
			s.tally.Allowed = append(s.tally.Allowed, run.Allowed{Rule: rule})
		}
	case *run.Allowed:
		s.tally.Allowed = append(s.tally.Allowed, *e)
	case *run.Refused:
		sameTarget := func(r run.Refused) bool { return r.Target == e.Target }
		s.tally.Refusals = append(slices.DeleteFunc(s.tally.Refusals, sameTarget), *e)
	case *run.ExecStarted, *run.ExecEnded, *run.PortOpened:
		s.addAccess(e)
	case *run.Session:
		s.sessionUntil(rec.Time)
		if e.State == run.SessionOpen || e.State == run.SessionUnconfirmed {
			s.opened = rec.Time
		}
	case *run.Ended:
		s.sessionUntil(rec.Time)
		if !e.LastAlive.IsZero() {
			s.found = rec.Time
			s.leaveOutSince(e.LastAlive)
			rec.Time = e.LastAlive
		}
	}
	if ofBoot {
		s.boot, s.booted = s.last, *f
	}
	if n := len(s.timeline); n == 0 || s.timeline[n-1].State != f.State || s.timeline[n-1].Detail != f.Detail {
		s.timeline = append(s.timeline, evidence.Span{From: rec.Time, State: f.State, Detail: f.Detail})
	}
}

func (s *runHistory) sessionUntil(t time.Time) {
	if !s.opened.IsZero() {
		s.closed = t
		s.tally.SessionSeconds = seconds(t.Sub(s.opened) + time.Duration(s.tally.SessionSeconds*float64(time.Second)))
	}
	s.opened = time.Time{}
}

// leaveOutSince takes from the session's time what was counted after the run's last sign of life.
func (s *runHistory) leaveOutSince(lastAlive time.Time) {
	if outage := s.closed.Sub(lastAlive); outage > 0 {
		counted := time.Duration(s.tally.SessionSeconds * float64(time.Second))
		s.tally.SessionSeconds = seconds(max(0, counted-outage))
	}
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

func (s *runHistory) launch(f run.Facts) evidence.Launch {
	r, c := s.recipe, f.Created
	policy, _ := json.Marshal(r.Policy)
	l := evidence.Launch{
		Agent:            f.Name,
		Generation:       f.Generation,
		RunID:            f.RunID,
		Host:             c.Host,
		StartedAt:        f.StartedAt,
		PID:              s.pid,
		Role:             r.Seat.Role,
		ReportsTo:        r.Seat.ReportsTo,
		Task:             r.Seat.Task,
		MayImplement:     r.Seat.MayImplement,
		MayQAAccept:      r.Seat.MayQAAccept,
		WriteScope:       append([]string{}, r.Seat.WriteScope...),
		Dir:              f.Dir,
		Branch:           cmp.Or(s.git.Branch, evidence.Unavailable),
		Head:             s.git.Head,
		Harness:          f.Harness,
		Executable:       r.Program,
		ExecutableSHA256: cmp.Or(c.Program, evidence.Unavailable),
		RecipeSHA256:     c.Recipe,
		PolicySHA256:     fmt.Sprintf("%x", sha256.Sum256(policy)),
		Uptake:           f.Uptake,
		Substrate:        f.Substrate,
		SubstrateVersion: c.Substrate.Version,
		Tier:             f.Tier,
		Governed:         f.Governed,
		Capabilities:     f.Capabilities,
		Sandbox:          s.sandbox(f),
		SessionID:        f.SessionID,
		Waivers:          []run.Check{},
		Keys:             r.Keys,
		SSHAgent:         r.Built.SSHAgent,
		Credentials:      evidence.CredentialsOf(r.Policy),
		KeeperSettings:   r.Keeper,
	}
	if r.Login != "" {
		l.Login = r.Harness.Name
	}
	if slices.Contains(r.Built.CLIConfig, r.Harness.Name) {
		l.CLIConfig = r.Harness.Name
	}
	if l.Head != "" && s.git.Branch == "" {
		l.Branch = "HEAD"
	}
	if f.Briefed != nil {
		l.PromptSHA256 = f.Briefed.SHA256
	}
	if f.Prompt != nil {
		l.Prompt = f.Prompt.Verdict
	}
	if !r.Pipes {
		l.KeeperCapabilities.Send = adapters.Yes
	}
	l.KeeperCapabilities.Events, l.KeeperCapabilities.Recording = adapters.Yes, adapters.Yes
	for _, check := range f.Checks {
		if check.Result == run.Waived {
			l.Waivers = append(l.Waivers, check)
		} else {
			l.Warnings = append(l.Warnings, check)
		}
	}
	return l
}

func (s *runHistory) sandbox(f run.Facts) *evidence.Sandbox {
	if f.Sandbox == nil {
		return nil
	}
	box := &evidence.Sandbox{
		Report: *f.Sandbox, Write: append([]string{}, s.recipe.View.Write...), Network: []string{},
		Memory: f.Limits.Memory, Processes: f.Limits.Processes, Strays: "sweep", Tools: s.recipe.Built.Tools,
	}
	if box.Level == policies.Full {
		box.Strays = "pid_namespace"
	}
	if box.Level == policies.Landlock && s.recipe.Built.Relaxed {
		box.Write = append(box.Write, s.recipe.View.Scratch...)
	}
	network := s.recipe.Network(s.recipe.Policy)
	for _, rule := range network.Allow {
		box.Network = append(box.Network, rule.String())
	}
	if network.Open {
		box.Network = []string{"*"}
	}
	return box
}
