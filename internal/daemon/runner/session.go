package runner

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/participant"
)

const (
	// retryEndTimeout bounds each later attempt to end a session.
	retryEndTimeout = 10 * time.Second
	// maxRetryAfter is the longest that a hub can put the next attempt off.
	maxRetryAfter = 30 * time.Second
)

// pendingEnds counts, for each agent, the dead runs whose session the hub has not yet confirmed as ended.
type pendingEnds struct {
	mu     sync.Mutex
	counts map[string]int
}

func (p *pendingEnds) add(name string, n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.counts == nil {
		p.counts = map[string]int{}
	}
	p.counts[name] += n
	if p.counts[name] == 0 {
		delete(p.counts, name)
	}
}

func (p *pendingEnds) has(name string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.counts[name] > 0
}

func (rn *Runner) endSession(dir statedir.Run, timeout time.Duration) participant.Outcome {
	ctx, cancel := context.WithTimeout(rn.Life.Context(), timeout)
	defer cancel()
	return participant.Finish(ctx, dir.Session(), participant.HostEnded)
}

// retryEnd starts a task that ends a dead run's session, if it still has one.
func (rn *Runner) retryEnd(dir statedir.Run) {
	if _, err := os.Stat(dir.Session()); err != nil {
		return
	}
	release, done, ok := rn.Life.TryBegin()
	if !ok {
		return
	}
	name := dir.Agent().Name()
	rn.pendingEnds.add(name, 1)
	go func() {
		defer done()
		defer release()
		outcome, ended := rn.awaitSessionEnd(dir)
		if !ended {
			return
		}
		// The hub's answer may be a stop, which a restart that falls due meanwhile must see.
		unclaim := rn.Runs.Claim(name)
		rn.Receipts.AmendTrace(dir, func(j *runlog.Journal) { j.RecordEnd(outcome) })
		unclaim()
		rn.pendingEnds.add(name, -1)
	}()
}

// awaitSessionEnd keeps trying until the hub confirms the end or the session has expired.
// It returns false if the supervisor exits first.
func (rn *Runner) awaitSessionEnd(dir statedir.Run) (participant.Outcome, bool) {
	backoff := wait.Backoff{First: 100 * time.Millisecond, Max: 2 * time.Second}
	outcome := participant.Outcome{State: participant.Pending}
	for outcome.State == participant.Pending {
		asked := min(participant.RetryAfter(outcome.Err), maxRetryAfter)
		if !wait.Sleep(rn.Life.Context(), max(backoff.Next(), asked)) {
			return outcome, false
		}
		outcome = rn.endSession(dir, retryEndTimeout)
	}
	return outcome, true
}
