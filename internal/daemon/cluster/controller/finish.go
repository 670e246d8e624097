package controller

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/daemon/cluster/podlink"
	"github.com/belay/belay/internal/daemon/cluster/podspec"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/store/runlog"
)

// maxLaunchError leaves room for the last lines of a program that failed.
const maxLaunchError = 4000

// stoppedUnstarted keeps a run whose agent never ran from counting as done.
const stoppedUnstarted = "it was stopped before its pod had started the agent"

// An ending is all that is known of how a run in a pod has ended.
type ending struct {
	placed   placement
	farewell *podlink.Farewell
	// observed means that the kubelet saw the container end. If neither it nor the pod said so, the lease has run out.
	observed bool
	// heard is the pod's last sign of life.
	heard time.Time
	// stopped means that an operator has stopped the run.
	stopped bool
}

// finish does whatever the pod did not, in this order: end the session, write the end, and sign.
// It fails only if the controller exits first.
func (p *pod) finish() (run.Facts, error) {
	p.serving.Lock()
	p.closed = true
	p.serving.Unlock()
	dir := p.run.Dir
	p.mu.Lock()
	e := ending{placed: p.placed, farewell: p.farewell, observed: p.seen.ended, heard: p.heard}
	if p.link != nil {
		go p.link.Drain(time.Second)
	}
	p.mu.Unlock()
	if last := runlog.LastAlive(dir); last.After(e.heard) {
		e.heard = last
	}

	ctx := p.c.Life.Context()
	sessionErr := p.endSessions()
	journal, err := runlog.Open(ctx, dir)
	if err == nil {
		defer journal.Close()
	}
	if ctx.Err() != nil {
		return run.Facts{}, ctx.Err()
	}
	if err != nil {
		slog.Error("cannot open a trace", "run", dir, "err", err)
		journal = runlog.Unwritable(err)
	}
	p.run.KeeperGone()
	e.stopped = p.run.State().NoRestart
	var errs []error
	receipt.AppendAndResign(dir, journal, func(j *runlog.Journal) { errs = p.completeTrace(j, e, sessionErr) })
	errs = append(errs, sessionErr, p.close(e))
	if err := errors.Join(errs...); err != nil {
		slog.Error("cannot finish all of a run", "run", dir, "err", err) // the next controller tries again
	} else {
		_ = os.WriteFile(dir.Cleared(), nil, 0o600)
	}
	return journal.Facts(), nil
}

// completeTrace writes the records that the trace lacks.
func (p *pod) completeTrace(j *runlog.Journal, e ending, sessionErr error) (errs []error) {
	record := func(event run.Event) { errs = append(errs, j.Record(event)) }
	if j.Facts().Events == 0 {
		first, err := p.standInForPod(e.placed)
		errs = append(errs, err)
		record(first)
	}
	f := j.Facts()
	// To a keeper, a session that the controller has ended looks as if it had expired.
	if f.SessionState != "" && f.SessionState != run.SessionEnded {
		session := run.Session{State: run.SessionEnded}
		if sessionErr != nil {
			session = run.Session{State: run.SessionPending, Why: sessionErr.Error()}
		}
		record(session)
	}
	if w := f.Work; w.Brought() && !p.c.projects.has(p.c.Life.Context(), e.placed.Recipe.Pod.Project, w.Commit) {
		why := "it did not reach the controller"
		if e.farewell != nil {
			why = cmp.Or(scrub.Line(e.farewell.Missing, maxWhy), why)
		}
		record(run.WorkBrought{Work: run.Work{Base: w.Base, Error: why}})
	}
	if f.Ended == nil {
		record(e.event(f))
	}
	if e.stopped && !f.Held {
		record(run.Held{})
	}
	return errs
}

// standInForPod saves the controller's own settings for a run whose pod sent none, and returns its first event.
func (p *pod) standInForPod(placed placement) (run.Created, error) {
	if err := atomicfile.WriteJSON(p.run.Dir.Recipe(), placed.Recipe); err != nil {
		return placed.First, err
	}
	digest, err := nolink.Sum(p.run.Dir.Recipe(), receipt.MaxDocument)
	placed.First.Recipe = digest.SHA256
	return placed.First, err
}

// event is the last event of a run whose pod did not send one.
func (e ending) event(f run.Facts) run.Ended {
	if e.farewell != nil && e.farewell.Unstarted != nil && !f.Launched {
		end := unstarted(*e.farewell.Unstarted)
		if end.Reason == lifecycle.Stopped {
			end.Error = cmp.Or(end.Error, stoppedUnstarted)
		}
		return end
	}
	end := run.Ended{Reason: lifecycle.Killed, TreeGone: true}
	why := e.placed.Why
	switch {
	case e.placed.Holder == "" && e.stopped:
		return run.Ended{Reason: lifecycle.Stopped, TreeGone: true, Error: stoppedUnstarted}
	case e.placed.Holder == "":
		end.Reason = lifecycle.LaunchFailed
		end.Error = cmp.Or(why, "its pod ended") + ", before the agent started"
		end.Transient = slices.Contains([]string{podspec.Deleted, podspec.Evicted, podspec.NodeLost}, e.placed.Trouble)
		if !end.Transient {
			end.Error = cmp.Or(why, end.Error)
			end.Hint = "see belay doctor --host k8s://NAMESPACE"
		}
		return end
	case e.farewell != nil:
		end.Error = cmp.Or(scrub.Line(e.farewell.Missing, maxWhy), "its pod did not send the end of its trace")
	case e.observed:
		end.Error = cmp.Or(why, "its pod ended")
	default:
		end.Error = cmp.Or(why, "its pod stopped answering") + ", and its lease has run out"
		end.LastAlive = e.heard.UTC()
	}
	// The agent may have started, whatever the trace says.
	end.ExitCode = new(confine.Killed.Code)
	end.Missing = "all that it did is missing"
	if f.Launched {
		end.Missing = fmt.Sprintf("what it did after %s is missing", e.heard.UTC().Format(time.RFC3339))
	}
	if f.Launched && e.placed.Recipe.Clone != nil {
		end.Missing += ", as are its changes since its last finished turn"
	}
	if f.Stopping != nil {
		end.Reason = f.Stopping.Reason
	} else if e.stopped {
		end.Reason = lifecycle.Stopped
	}
	return end
}

// unstarted takes from a pod's own words only what can be true of a run that never began.
func unstarted(said run.Ended) run.Ended {
	end := run.Ended{
		Reason: lifecycle.LaunchFailed, Transient: said.Transient, TreeGone: true,
		Error: scrub.Line(said.Error, maxLaunchError), Hint: scrub.Line(said.Hint, maxWhy),
	}
	if said.Reason == lifecycle.Stopped {
		end.Reason = said.Reason
	}
	return end
}

// close keeps what was known of the pod, and signs the closing receipt.
func (p *pod) close(e ending) error {
	dir := p.run.Dir
	var errs []error
	files := receipt.Files{OutsideError: "its pod was lost before it could look"}
	if e.farewell != nil {
		files = e.farewell.Files
	}
	if fspath.Exists(keptPath(dir)) {
		for generation := 1; generation < dir.Generation(); generation++ {
			_ = os.Remove(keptPath(dir.Agent().Run(generation))) // most have none
		}
	}
	if e.placed.Version == placementVersion {
		errs = append(errs, e.placed.save(dir))
	}
	resume := p.c.Receipts.Pause(dir)
	defer resume()
	return errors.Join(append(errs, receipt.CloseCopy(dir, files))...)
}
