package keeper

import (
	"context"
	"time"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/hub/uplink"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/participant"
)

// endTimeout bounds the keeper's one attempt at an end. The supervisor makes the rest.
const endTimeout = 2 * time.Second

// hub is a run's side of its sessions, one at a time.
type hub interface {
	begin(ctx context.Context, operator bool) (id string, interval time.Duration, err error)
	heartbeat(ctx context.Context) error
	end(ctx context.Context, reason participant.Reason) participant.Outcome
	// look fails with any signal that there is while no session is open.
	look(ctx context.Context, hold time.Duration) error
	pace() uplink.Pace
}

// presence keeps a session open for exactly as long as the agent is present.
type presence struct {
	hub     hub
	journal *runlog.Journal
	vitals  func() lifecycle.Vitals
	window  time.Duration
	// changed receives when the agent stalls or comes back.
	changed <-chan struct{}
	// expired receives when some other call has found the session expired.
	expired chan struct{}
	lost    func(reason lifecycle.Reason, why string)
	outage  outage

	open     bool
	interval time.Duration
	cancel   context.CancelFunc
	done     chan struct{}
	// recall ends the lookout, and is nil while there is none.
	recall func()
}

// linger gives a begin in flight a moment to finish after ctx ends, because a
// session whose token is never learnt can only expire.
func linger(ctx context.Context) (context.Context, context.CancelFunc) {
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(endTimeout, cancel) })
	return lingering, func() {
		stop()
		cancel()
	}
}

func (p *presence) begin(ctx context.Context, operator bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	lingering, cancel := linger(ctx)
	defer cancel()
	id, interval, err := p.hub.begin(lingering, operator)
	if err == nil {
		p.open, p.interval = true, interval
		p.journal.Note(run.Session{ID: id, State: run.SessionOpen})
	}
	return err
}

// start keeps the session that begin made, until end is called.
func (p *presence) start() {
	var ctx context.Context
	ctx, p.cancel = context.WithCancel(context.Background())
	p.done = make(chan struct{})
	go func() {
		defer close(p.done)
		p.keep(ctx)
	}()
}

func (p *presence) keep(ctx context.Context) {
	timer := time.NewTimer(p.interval)
	defer timer.Stop()
	defer p.recallLookout()
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-p.changed:
			// A short suspension is not worth a new session, so it waits for the timer.
			if v := p.vitals(); failures > 0 || p.open && !v.Overdue(p.window) {
				continue
			}
		case <-p.expired:
		case <-timer.C:
		}
		err := p.step(ctx)
		if !p.open && p.recall == nil {
			p.outage.note(time.Now(), err) // otherwise the polls tell
		}
		if reason := runlog.StopReason(participant.SignalOf(err)); reason != "" {
			p.lost(reason, err.Error())
			return
		}
		if err == nil {
			failures = 0
			timer.Reset(p.interval)
		} else {
			timer.Reset(uplink.Backoff(min(failures, 4), err))
			failures++
		}
	}
}

// signalled takes an error with a signal, from any call but its own.
func (p *presence) signalled(err error) {
	if reason := runlog.StopReason(participant.SignalOf(err)); reason != "" {
		p.lost(reason, err.Error())
	} else {
		wait.Nudge(p.expired)
	}
}

// step makes the hub agree with the agent's vitals.
func (p *presence) step(ctx context.Context) error {
	if !p.vitals().Present(p.window) {
		return p.withdraw(ctx)
	}
	if p.recallLookout(); p.open {
		err := p.hub.heartbeat(ctx)
		if participant.SignalOf(err) != participant.Expired {
			p.confirm(ctx, err)
			return err
		}
		p.open = false
		p.journal.Note(run.Session{State: run.SessionExpired})
	}
	return p.begin(ctx, false)
}

// confirm records when the hub stops answering heartbeats, and when it answers again.
func (p *presence) confirm(ctx context.Context, err error) {
	e := run.Session{State: run.SessionOpen}
	if err != nil {
		e = run.Session{State: run.SessionUnconfirmed, Why: err.Error()}
	}
	if ctx.Err() == nil && participant.SignalOf(err) == "" && e.State != p.journal.Facts().SessionState {
		p.journal.Note(e)
	}
}

// close makes one attempt to end whatever session there may be.
func (p *presence) close(reason participant.Reason) error {
	ctx, cancel := context.WithTimeout(context.Background(), endTimeout)
	defer cancel()
	o := p.hub.end(ctx, reason)
	p.open = false
	p.journal.RecordEnd(o)
	if stop := runlog.StopReason(o.Signal); stop != "" {
		p.lost(stop, "the hub answered the end of its session with "+string(o.Signal))
	}
	return o.Err
}

// end stops the heartbeats, and ends the session.
func (p *presence) end(reason participant.Reason) {
	if p.cancel != nil {
		p.cancel()
		<-p.done
	}
	_ = p.close(reason) // a pending end is in the trace, and its record on disk
}
