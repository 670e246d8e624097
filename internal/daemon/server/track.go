package server

import (
	"context"
	"errors"
	"log"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/sandbox/limits"
	"github.com/belay/belay/internal/sandbox/toolfiles"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/participant"
)

const (
	// reapTimeout bounds the wait for a process that is stuck in the kernel.
	reapTimeout = 30 * time.Second
	// firstEndTimeout bounds the attempt at an end that a stop waits for.
	firstEndTimeout = 2 * time.Second
	// lastScreenTimeout is how long an end waits for a substrate that does not answer.
	lastScreenTimeout = 2 * time.Second
)

// track follows a run until its keeper has gone, finishes it, and restarts it if due.
func (s *server) track(t *tracked, release func()) {
	watching, stopWatching := context.WithCancel(s.ctx)
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer stopWatching()
	var lastAlive time.Time
	if f := s.facts(t); f.Ended == nil && !f.Keeper.Alive() {
		lastAlive = runlog.LastAlive(t.dir) // it died while no supervisor watched
	} else if f.Opened != nil && f.Governed && f.Keeper.Alive() {
		watchers.Go(func() { s.watchPane(watching, t, f.Opened.Pane) })
		watchers.Go(func() { s.feedKeeper(watching, t) })
		watchers.Go(func() { s.watchBoot(watching, t) })
	}
	watchers.Go(func() { s.watchPolicy(watching, t) })
	if err := s.facts(t).Keeper.Wait(s.ctx); err != nil && s.ctx.Err() == nil {
		log.Printf("%s: %v", t.dir, err) // the run's lock still tells when its keeper has gone
	}
	stopWatching()
	f, err := s.settle(t, lastAlive)
	if err != nil {
		release()
		return
	}
	s.conclude(t, f, release)
}

// conclude publishes a run's end, having first taken the holds for what follows it.
func (s *server) conclude(t *tracked, f run.Facts, release func()) {
	if f.Opened != nil && t.recipe.Substrate.Private() {
		s.substrates.remember(f.Opened.Server)
	}
	var restart lifecycle.Decision
	var releaseRestart func()
	s.mu.Lock()
	t.facts, t.keeper, t.held = f, nil, t.held || f.Held
	if !t.held && f.Created.Owner.PID == 0 {
		if restart = f.Next(t.recipe.Restart); restart.Restart {
			t.restartAt, releaseRestart = f.Since.Add(restart.Delay), s.hold()
		}
	}
	s.retryEnd(t.agent, t.dir)
	s.mu.Unlock()
	// Before anyone learns of the end, so that a client that then leaves is the last hold.
	release()
	s.change(t, func() { t.settled = true })
	if restart.Restart {
		defer releaseRestart()
		s.applyRestart(t, restart)
	}
}

// settle does whatever the keeper did not: kill, call the hub, write, and close the pane.
// lastAlive is zero if the keeper was seen to go.
func (s *server) settle(t *tracked, lastAlive time.Time) (run.Facts, error) {
	journal, err := runlog.Open(s.ctx, t.dir)
	if s.ctx.Err() != nil {
		return run.Facts{}, s.ctx.Err()
	} else if err != nil {
		log.Printf("%s: %v", t.dir, err)
		journal = runlog.Unwritable(err)
	}
	defer journal.Close()
	// What the keeper said counts too: it may not have been able to write it.
	s.mu.Lock()
	told, held, overdue := t.facts, t.held, t.health.overdue
	s.mu.Unlock()
	journal.Adopt(told)

	f := journal.Facts()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), reapTimeout)
	defer cancel()
	var reaped error
	if !f.TreeGone {
		reaped = confine.Reap(f.Tree, ctx)
	}
	attested(t.dir, journal, func(j *runlog.Journal) { j.RecordEnd(s.finishSession(t.dir, firstEndTimeout)) })
	if reaped == nil {
		s.endWrites(t.dir)
	}
	if f.Ended == nil {
		if err := limits.Cleanup(f.Limits); err != nil {
			log.Printf("%s: %v", t.dir, err)
		}
		end := orphanEnd(t.dir, f, held)
		secrets, _ := runlog.LoadSecrets(t.dir.Agent())
		toolfiles.NoteChanges(&end, t.dir, f, runlog.ReadBaseline(t.dir).Fingerprint, t.recipe.View, secrets.Redact)
		end.LastAlive = lastAlive
		if overdue != "" && f.Stopping == nil {
			end.Reason, end.Error, end.Transient = lifecycle.Timeout, overdue, false
		}
		if end.TreeGone = reaped == nil; journal.Damage() != nil {
			end.Error = "its trace is damaged: " + journal.Damage().Error()
		}
		journal.Note(end)
	}
	if held && !f.Held {
		attested(t.dir, journal, func(j *runlog.Journal) { j.Note(run.Held{}) })
	}
	s.clear(t, f)
	return journal.Facts(), nil
}

// orphanEnd is the end of a run whose keeper died before it could write one.
func orphanEnd(dir statedir.Run, f run.Facts, held bool) run.Ended {
	end := run.Ended{Reason: lifecycle.Killed, Error: "its keeper died"}
	switch owner := f.Created.Owner; {
	case f.Stopping != nil:
		end.Reason = f.Stopping.Reason
	case held || owner.PID != 0 && !owner.Alive():
		end.Reason = lifecycle.Stopped
	case f.SessionState == "" && !f.Launched:
		end.Reason, end.Transient = lifecycle.LaunchFailed, true
		end.Error = "its keeper or supervisor died before the agent started"
	}
	if f.Keeper.BeforeReboot() {
		end.Error = "the host was restarted"
	}
	if f.Launched {
		end.ExitCode = new(confine.Killed.Code)
	}
	if text, _ := os.ReadFile(dir.Log()); strings.Contains(string(text), "\ngoroutine ") {
		end.Hint = "it crashed: see " + dir.Log()
	} else {
		end.LastLines = scrub.LastLines(string(text), 3)
	}
	return end
}

// clear keeps an ended run's last screen, signs its closing receipt, and removes its pane and what else it no longer needs.
func (s *server) clear(t *tracked, f run.Facts) {
	var err error
	if f.Governed {
		s.mu.Lock()
		current := t.seen && f.Ended != nil // a keeper has its pane read before it exits
		s.mu.Unlock()
		if !current {
			ctx, cancel := context.WithTimeout(s.ctx, lastScreenTimeout)
			_, _ = s.readPane(ctx, t)
			cancel()
		}
		s.mu.Lock()
		screen, seen := t.sight.Screen, t.seen
		s.mu.Unlock()
		if seen {
			secrets, _ := runlog.LoadSecrets(t.dir.Agent())
			err = runlog.SaveScreen(t.dir, adapters.NewScreen(secrets.Redact(screen.Text()), screen.Cursor))
		}
		err = errors.Join(err, s.closePane(t, f))
	}
	if noKey := t.dir.Keyring().Check(); noKey != nil {
		err = errors.Join(err, noKey) // so that a supervisor with the key signs it
	} else {
		t.issueClosing()
	}
	if f.Created.Owner.PID != 0 {
		_ = os.Remove(t.dir.Agent().Secrets()) // only its own client can start it again
	}
	if err = errors.Join(err, statedir.RemoveAll(t.dir.Temp())); err != nil {
		log.Printf("%s: %v", t.dir, err)
	} else {
		_ = os.WriteFile(t.dir.Cleared(), nil, 0o600)
	}
}

func (s *server) finishSession(dir statedir.Run, timeout time.Duration) participant.Outcome {
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	return participant.Finish(ctx, dir.Session(), participant.HostEnded)
}

// retryEnd keeps trying to end a dead run's session, if it has one, until the
// hub confirms the end or the session has expired. The caller holds mu.
func (s *server) retryEnd(a *agent, dir statedir.Run) {
	if _, err := os.Stat(dir.Session()); err != nil || s.closing {
		return
	}
	a.pending++
	release := s.hold()
	s.tasks.Go(func() {
		defer release()
		o := participant.Outcome{State: participant.Pending}
		for pause := 100 * time.Millisecond; o.State == participant.Pending; pause = min(2*pause, 2*time.Second) {
			if !wait.Sleep(s.ctx, max(pause, min(participant.RetryAfter(o.Err), 30*time.Second))) {
				return
			}
			o = s.finishSession(dir, 10*time.Second)
		}
		s.amend(a, dir, func(j *runlog.Journal) { j.RecordEnd(o) })
		s.mu.Lock()
		defer s.mu.Unlock()
		a.pending--
	})
}

// amend adds to the trace of a run that has ended.
func (s *server) amend(a *agent, dir statedir.Run, add func(*runlog.Journal)) {
	journal, err := runlog.Open(s.ctx, dir)
	if err != nil {
		log.Printf("%s: %v", dir, err)
		journal = runlog.Unwritable(err)
	}
	defer journal.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	t := a.run
	if t == nil || t.dir != dir {
		attested(dir, journal, add)
		s.news.publish()
		return
	}
	journal.Adopt(t.facts)
	attested(dir, journal, add)
	t.facts = journal.Facts()
	t.held = t.held || t.facts.StopSignal != ""
	t.broadcast()
}
