package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/cluster/podlease"
	"github.com/belay/belay/internal/daemon/cluster/podlink"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

const (
	// stopPatience is how long past the grace a pod may take to end its run, before it loses its lease.
	stopPatience = 30 * time.Second
	// askTimeout bounds a question that a pod answers at once.
	askTimeout = 10 * time.Second
	// unreachable is the kind of trouble of a pod that does not renew its lease.
	unreachable = "unreachable"
)

// A pod is one run, from when it is placed until its pod has been removed.
type pod struct {
	c   *controller
	run *runs.Run
	// changed wakes follow.
	changed chan struct{}
	// copy is the run's folder.
	copy *runCopy
	// inherited means that an earlier controller placed the run.
	inherited bool

	// serving is read-locked by each call of the pod that writes, and guards closed.
	serving sync.RWMutex
	closed  bool

	mu     sync.Mutex
	placed placement
	grant  podlease.Grant
	link   *rpc.Conn
	// heard is when the pod last asked for its lease.
	heard  time.Time
	silent bool
	seen   sighting
	// farewell is the pod's last word, if it has said it.
	farewell *podlink.Farewell
	// over means that the run has ended, so that no news of the pod matters any more.
	over bool
}

// Follow implements runner.Pods.
func (c *controller) Follow(r *runs.Run) (finish func() (run.Facts, error)) {
	placed, _ := c.loadPlacement(r.Dir) // Load has logged the error
	p := &pod{c: c, run: r, changed: make(chan struct{}, 1), placed: placed, copy: newRunCopy(r.Dir, placed.First)}
	p.grant = podlease.New(podlease.Terms(placed.Lease), placed.Holder, time.Now())
	if r.Facts().Ended != nil { // an earlier controller may have told a client so
		p.grant.Revoke()
	}
	p.inherited = placed.PlacedAt.Before(c.started)
	p.seen.expected = placed.Holder != ""
	p.over = fspath.MayExist(r.Dir.Cleared())
	p.closed = p.over
	r.SetPod(p.status())
	if !placed.Removed {
		c.mu.Lock()
		c.pods[placed.Pod] = p
		c.mu.Unlock()
	}
	return p.follow
}

func (p *pod) follow() (run.Facts, error) {
	life := p.c.Life
	if p.inherited {
		life.Go(func() { p.c.removeEarlier(p.run.Dir) })
	}
	if p.isOver() {
		p.run.KeeperGone()
		life.Go(p.remove)
		return p.run.Facts(), nil
	}
	ctx, cancel := context.WithCancel(life.Context())
	defer cancel()
	var helpers sync.WaitGroup
	helpers.Go(func() { p.create(ctx) })
	helpers.Go(func() { p.c.Receipts.FollowBoot(ctx, p.run) })
	if p.run.State().NoRestart { // an earlier controller was asked to stop it
		helpers.Go(func() { p.stop(ctx, api.StopParams{Grace: lifecycle.DefaultGrace}) })
	}
	life.Go(func() { p.stopWhenUntethered(ctx) }) // not a helper, since a stop may wait for this run's end
	err := p.awaitEnd(ctx)
	cancel()
	helpers.Wait()
	if err != nil {
		return run.Facts{}, err
	}
	f, err := p.finish()
	if err == nil {
		life.Go(p.remove)
	}
	return f, err
}

// recipe returns the settings that the pod is given. Unlike the run's, they have the work that it goes on from.
func (p *pod) recipe() spec.Resolved {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.placed.Recipe
}

func (p *pod) isOver() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.over
}

// awaitEnd returns once the agent is known not to run, and no pod can start it.
func (p *pod) awaitEnd(ctx context.Context) error {
	for {
		status, next, over := p.judge(time.Now())
		p.run.SetPod(status)
		if over {
			return nil
		}
		var due <-chan time.Time
		if !next.IsZero() {
			due = time.After(time.Until(next))
		}
		select {
		case <-p.changed:
		case <-due:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// judge decides whether the run is over. If not, next is when time alone changes something, or zero.
func (p *pod) judge(now time.Time) (status runs.Pod, next time.Time, over bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f := p.run.Facts()
	// A keeper that has not seen all of the agent's processes end leaves that to the kubelet, or to the lease.
	saidDead := p.farewell != nil && (f.TreeGone || p.farewell.Unstarted != nil && !f.Launched)
	p.over = saidDead || p.seen.ended || p.grant.Over(now)
	held := p.grant.Holder() != ""
	p.silent = held && !p.over && !now.Before(p.grant.SilentAt())
	switch {
	case p.over:
		p.grant.Revoke()
	case p.silent:
		next = p.grant.OverAt()
	case held:
		next = p.grant.SilentAt()
	}
	return p.status(), next, p.over
}

// status must be called with p.mu held.
func (p *pod) status() runs.Pod {
	s := runs.Pod{Name: p.placed.Pod, Node: p.placed.Node, Trouble: p.placed.Trouble, Why: p.placed.Why, Silent: p.silent}
	if p.silent {
		if s.Trouble == "" {
			s.Trouble, s.Why = unreachable, "its pod does not answer"
		}
		s.Why += "; it may run until its lease is over, at " + p.grant.OverAt().UTC().Format("15:04:05 MST")
	}
	return s
}

// renew grants the lease. joined says whether the caller is the run's holder, even if the lease is refused.
func (p *pod) renew(holder string, link *rpc.Conn) (lease time.Duration, joined bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if !p.c.hasVolume(now) {
		return 0, false, errNoVolume
	}
	next := p.grant
	err = next.Renew(holder, now)
	if errors.Is(err, podlease.ErrTaken) {
		p.seen.doubted = true // Kubernetes may be speaking of the other process's container
	}
	if err == nil && p.placed.Holder == "" {
		claimed := p.placed
		claimed.Holder = holder
		claimed.Trouble, claimed.Why = "", ""
		if err := claimed.save(p.run.Dir); err != nil {
			return 0, false, fmt.Errorf("cannot record the lease: %w", err)
		}
		p.placed = claimed
		wait.Nudge(p.changed)
	}
	p.grant = next
	joined = holder == p.placed.Holder && !p.over
	if joined {
		p.heard = now
		p.useLink(link)
	}
	if p.silent {
		wait.Nudge(p.changed)
	}
	return p.placed.Lease, joined, podlink.ErrRefused.Mark(err)
}

// useLink must be called with p.mu held.
func (p *pod) useLink(link *rpc.Conn) {
	if p.link == link {
		return
	}
	if p.link != nil {
		go p.link.Close()
	}
	p.link = link
	p.run.JoinFromPod(link)
}

// revoke withdraws the lease, ends the session, and tells the pod to kill its agent. The run is over only when
// that is known to have happened.
func (p *pod) revoke(why string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.grant.Revoked() {
		return
	}
	p.grant.Revoke()
	wait.Nudge(p.changed)
	p.c.Life.TryGo(func() {
		if err := p.write(p.endSessions); err != nil && !errors.Is(err, errOver) {
			slog.Error("cannot end a session", "run", p.run.Dir, "err", err)
		}
	})
	if link := p.link; link != nil {
		p.c.Life.TryGo(func() {
			ctx, cancel := context.WithTimeout(p.c.Life.Context(), askTimeout)
			defer cancel()
			// If this is lost, the pod learns it at its next renewal.
			_, _ = api.KeeperStop.Call(ctx, link, api.StopParams{Why: why, Killed: true})
		})
	}
}

func (p *pod) isRevoked() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.grant.Revoked()
}

var errOver = podlink.ErrRefused.Errorf("the run is over")

// write calls do, unless the run is being finished. That waits for it.
func (p *pod) write(do func() error) error {
	p.serving.RLock()
	defer p.serving.RUnlock()
	if p.closed {
		return errOver
	}
	return do()
}

// Stop implements runner.Pods.
func (c *controller) Stop(r *runs.Run, params api.StopParams) {
	if p := c.pod(r.State().Pod.Name); p != nil {
		p.stop(c.Life.Context(), params)
	}
}

func (p *pod) stop(life context.Context, params api.StopParams) {
	p.mu.Lock()
	if p.grant.Holder() == "" {
		p.grant.Revoke()
		wait.Nudge(p.changed)
	}
	p.mu.Unlock()
	deadline := time.Now().Add(params.Grace)
	ctx, cancel := context.WithDeadline(life, deadline.Add(stopPatience))
	defer cancel()
	_, _ = runs.AskKeeper(ctx, p.run, api.KeeperStop, func() api.StopParams {
		return api.StopParams{Grace: time.Until(deadline), Why: params.Why}
	})
	if _, err := p.run.Until(ctx, runs.State.CleanedUp); err != nil && life.Err() == nil {
		p.revoke("its pod did not obey a stop")
	}
}

// Read implements runner.Pods.
func (c *controller) Read(ctx context.Context, r *runs.Run) (api.ScreenUpdate, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	sight, err := runs.AskKeeper(ctx, r, api.Look, func() rpc.None { return rpc.None{} })
	if errors.Is(err, runs.ErrNoKeeper) {
		return sight, adapters.ErrGone
	}
	if err != nil {
		return sight, r.Explain(err)
	}
	r.See(sight)
	return sight, nil
}
