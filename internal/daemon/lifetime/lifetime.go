// Package lifetime decides when a supervisor exits, and owns the goroutines that it must wait for first.
package lifetime

import (
	"context"
	"sync"
	"time"
)

// Linger is how long a supervisor stays with nothing to do.
const Linger = 30 * time.Second

// A Lifetime ends when nothing has kept it alive for a while, or when it is told to.
// Its methods may be called with any lock held.
type Lifetime struct {
	ctx   context.Context
	exit  context.CancelFunc
	tasks sync.WaitGroup

	mu sync.Mutex
	// keepAlives counts the clients, live runs, due restarts, alerts and session ends that keep the supervisor up.
	keepAlives int
	// exitWhenIdle means that the supervisor does not linger.
	exitWhenIdle bool
	// idle is nil until the first keep-alive is released.
	idle *time.Timer
	// released is when a keep-alive last ended.
	released time.Time
	// closing refuses new clients and new tasks.
	closing bool
}

// New returns a Lifetime that also ends with ctx. It cannot go idle before its first keep-alive is released.
func New(ctx context.Context, exitWhenIdle bool) *Lifetime {
	l := &Lifetime{exitWhenIdle: exitWhenIdle}
	l.ctx, l.exit = context.WithCancel(ctx)
	return l
}

// Context ends when the supervisor begins to exit.
func (l *Lifetime) Context() context.Context { return l.ctx }

// Exiting reports whether the context has ended.
func (l *Lifetime) Exiting() bool { return l.ctx.Err() != nil }

// Exit ends the context.
func (l *Lifetime) Exit() { l.exit() }

// Close refuses new clients and new tasks from now on.
func (l *Lifetime) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closing = true
}

// Wait returns when every task has returned. Call Close first.
func (l *Lifetime) Wait() { l.tasks.Wait() }

// Go starts a task, even after Close. Only start-up code and other tasks may call it.
func (l *Lifetime) Go(task func()) { l.tasks.Go(task) }

// TryGo starts a task and returns true, unless Close has been called.
func (l *Lifetime) TryGo(task func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closing {
		l.tasks.Go(task)
	}
	return !l.closing
}

// KeepAlive keeps the supervisor up until release is called. A second call of release does nothing.
func (l *Lifetime) KeepAlive() (release func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.keepAlives++
	return sync.OnceFunc(l.release)
}

// TryKeepAlive is KeepAlive, unless the supervisor is closing.
func (l *Lifetime) TryKeepAlive() (release func(), ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closing {
		return nil, false
	}
	l.keepAlives++
	return sync.OnceFunc(l.release), true
}

// TryBegin is TryKeepAlive for work that Wait must wait for too, until done is called.
func (l *Lifetime) TryBegin() (release, done func(), ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closing {
		return nil, nil, false
	}
	l.keepAlives++
	l.tasks.Add(1)
	return sync.OnceFunc(l.release), l.tasks.Done, true
}

// LingerWhenIdle undoes exitWhenIdle. It is for a supervisor that has had a background agent.
func (l *Lifetime) LingerWhenIdle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.exitWhenIdle = false
}

func (l *Lifetime) release() {
	l.mu.Lock()
	l.keepAlives--
	l.released = time.Now()
	if l.idle == nil {
		l.idle = time.AfterFunc(Linger, l.exitIfIdle)
	} else {
		l.idle.Reset(Linger)
	}
	atOnce := l.exitWhenIdle
	l.mu.Unlock()
	if atOnce {
		l.exitIfIdle()
	}
}

func (l *Lifetime) exitIfIdle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The timer may have fired just before a release reset it.
	lingered := l.exitWhenIdle || time.Since(l.released) >= Linger
	if l.keepAlives == 0 && lingered {
		l.closing = true
		l.exit()
	}
}
