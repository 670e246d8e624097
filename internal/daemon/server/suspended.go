package server

import (
	"context"
	"fmt"
	"log"
	"slices"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/policies"
)

// A keeper enforces its run's limits, so a suspended one would leave its agent
// running with none. The supervisor resumes it. If that does not help, it shows
// the run as stalled, and enforces the time limit itself.

const (
	// The keepers' processes are looked at in rounds, which wake none of them. The pause between
	// rounds grows with the agents, to keep an idle fleet cheap, and stays well within a session's 90 s.
	checkPausePerAgent = 400 * time.Millisecond
	leastCheckPause    = 5 * time.Second
	longestCheckPause  = 30 * time.Second
	// overduePatience is how long a keeper whose run is past its time limit gets to answer.
	overduePatience = 5 * time.Second
)

// keeperHealth is what the supervisor has found wrong with a run's keeper. The server's mu guards it.
type keeperHealth struct {
	// stuckSince is when it was first seen to stay suspended, or zero.
	stuckSince time.Time
	// probing means that it is being asked for a sign of life.
	probing bool
	// overdue, if set, says why the supervisor killed it.
	overdue string
}

func (h keeperHealth) stuck() bool { return !h.stuckSince.IsZero() }

// watchKeepers checks every keeper now and then, and at each run's time limit, until the server exits.
func (s *server) watchKeepers() {
	for pause := time.Duration(0); wait.Sleep(s.ctx, pause); {
		s.mu.Lock()
		runs := slices.DeleteFunc(s.current(), func(t *tracked) bool { return t.settled })
		s.mu.Unlock()
		pause = min(max(time.Duration(len(runs))*checkPausePerAgent, leastCheckPause), longestCheckPause)
		for _, t := range runs {
			if left := s.checkKeeper(t); left > 0 {
				pause = min(pause, left)
			}
		}
	}
}

// checkKeeper returns the time left until the run's limit, if it has one.
func (s *server) checkKeeper(t *tracked) (left time.Duration) {
	s.mu.Lock()
	keeper, wasStuck := t.facts.Keeper, t.health.stuck()
	limit, started := t.timeLimit(), t.facts.StartedAt
	s.mu.Unlock()
	if wasStuck {
		keeper.Resume() // the log has it already
		s.noteStuck(t, keeper)
	} else if resumeKeeper(t, keeper) {
		s.noteStuck(t, keeper)
	}
	if limit == 0 {
		return 0
	}
	left = time.Until(started.Add(limit))
	if left <= 0 {
		s.probeOverdue(t, limit)
	}
	return left
}

// resumeKeeper reports whether the keeper was suspended.
func resumeKeeper(t *tracked, keeper proc.ID) bool {
	suspended := keeper.Resume()
	if suspended {
		log.Printf("%s: its keeper was suspended, and has been sent SIGCONT", t.dir)
	}
	return suspended
}

// noteStuck records whether a keeper that was sent SIGCONT is suspended all the same.
func (s *server) noteStuck(t *tracked, keeper proc.ID) {
	stuck := keeper.Suspended()
	s.change(t, func() {
		if !stuck {
			t.health.stuckSince = time.Time{}
		} else if !t.health.stuck() {
			t.health.stuckSince = time.Now().UTC()
		}
	})
}

// timeLimit is the shorter of the run's timeout and wall limit, or zero. The server's mu must be held.
func (t *tracked) timeLimit() time.Duration {
	timeout, wall := t.recipe.Timeout.Duration, t.facts.PolicyOr(t.recipe.Policy).Limits.Wall.Duration
	if timeout == 0 || wall == 0 {
		return max(timeout, wall)
	}
	return min(timeout, wall)
}

// probeOverdue kills the keeper of a run that is past its limit, unless it answers and so can end the run itself.
func (s *server) probeOverdue(t *tracked, limit time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A keeper whose run has ended may be writing its last output to a slow reader.
	if t.health.probing || t.settled || t.facts.Ended != nil || s.closing {
		return
	}
	t.health.probing = true
	s.tasks.Go(func() {
		ctx, cancel := context.WithTimeout(s.ctx, overduePatience)
		defer cancel()
		_, err := s.reachKeeper(ctx, t, 2*overduePatience)
		s.mu.Lock()
		defer s.mu.Unlock()
		t.health.probing = false
		if err != nil && ctx.Err() != nil && s.ctx.Err() == nil && t.facts.Ended == nil {
			t.health.overdue = fmt.Sprintf("it reached its time limit of %s, and its keeper did not answer",
				policies.Duration{Duration: limit})
			_ = t.facts.Keeper.Signal(syscall.SIGKILL) // the next check tries again
		}
	})
}
