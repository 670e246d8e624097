package tui

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gdamore/tcell/v2"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/supervisor"
)

// ErrShutDown ends the console once every source has been shut down.
var ErrShutDown = errors.New("belay was shut down")

// frameInterval is the least time between frames that no key asked for.
const frameInterval = 50 * time.Millisecond

// Options configure [Top].
type Options struct {
	Sources []Source
	Filter  string
	// Bell rings when an agent starts to need attention.
	Bell bool
}

type console struct {
	fleet
	term  *terminal
	posts chan func()
	bell  bool

	// mode, if set, receives the keys and draws the bottom line.
	mode mode
	// message is the outcome of the last action, shown until a key is pressed.
	message span
	drafts  map[agentKey]string
	preview preview
	// question is the one on the screen, if any.
	question *question
	// attached is true while the operator's terminal shows an agent.
	attached wait.Value[bool]
	// scroll is the first row shown. page is the number of rows shown.
	scroll, page  int
	pasting, quit bool
}

// preview is the screen of the selected run.
type preview struct {
	host   *host
	target supervisor.Target
	screen adapters.Screen
	err    error
	cancel context.CancelFunc
}

// Top runs the console on the controlling terminal, until the operator quits or a signal comes.
func Top(ctx context.Context, o Options) error {
	ctx, term, restore, err := takeTerminal(ctx)
	if err != nil {
		return err
	}
	defer restore()
	return newConsole(term, o).run(ctx)
}

func newConsole(term *terminal, o Options) *console {
	c := &console{
		term:   term,
		posts:  make(chan func(), 256),
		bell:   o.Bell,
		drafts: map[agentKey]string{},
		fleet:  fleet{filter: o.Filter},
	}
	for _, s := range o.Sources {
		c.hosts = append(c.hosts, &host{Source: s, attempts: map[string]*attempt{}, wake: make(chan struct{}, 1)})
	}
	return c
}

// run does not wait for its goroutines, so that none can delay restoring the terminal. They end with its context.
func (c *console) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, h := range c.hosts {
		go c.guarded(func() { c.follow(ctx, h) })()
	}
	next := time.NewTimer(0)
	due := false
	defer next.Stop()
	for !c.quit {
		select {
		case <-ctx.Done():
			return nil
		case e := <-c.term.events:
			c.handle(ctx, e)
			if len(c.term.events) == 0 {
				next.Reset(0)
				due = true
			}
		case do := <-c.posts:
			do()
			if !due {
				next.Reset(frameInterval)
				due = true
			}
		case <-next.C:
			if !slices.ContainsFunc(c.hosts, func(h *host) bool { return !h.shutDown }) {
				return ErrShutDown
			}
			now := time.Now()
			c.draw(ctx, now)
			next.Reset(c.nextAgeChange(now))
			due = false
		}
	}
	return nil
}

func (c *console) draw(ctx context.Context, now time.Time) {
	c.watchSelected(ctx)
	c.chooseQuestion(now)
	cols, rows := c.term.Size()
	c.term.paint(c.frame(cols, rows, now))
}

// nextAgeChange returns how long the ages on the screen stay accurate enough.
func (c *console) nextAgeChange(now time.Time) time.Duration {
	shown := c.rows[min(c.scroll, len(c.rows)):min(c.scroll+c.page, len(c.rows))]
	if slices.ContainsFunc(shown, func(r row) bool { return now.Sub(r.Since) < time.Minute }) {
		return time.Second
	}
	return 10 * time.Second
}

// post runs a function on the console's own goroutine.
func (c *console) post(ctx context.Context, do func()) {
	select {
	case c.posts <- do:
	case <-ctx.Done():
	}
}

// guarded wraps a function so that the terminal is restored before a panic ends the process.
func (c *console) guarded(do func()) func() {
	return func() {
		returned := false
		defer func() {
			if !returned {
				c.term.Fini()
			}
		}()
		do()
		returned = true
	}
}

func (c *console) updateHost(h *host, agents []supervisor.Status) {
	if h.update(agents) && c.bell {
		_ = c.term.Beep()
	}
	c.arrange()
	if m, ok := c.mode.(*answering); ok {
		m.check(c)
	}
}

func (c *console) markLost(h *host, why error) {
	h.err = why
	h.shutDown = errors.Is(why, ErrShutDown)
	c.arrange()
}

func (c *console) handle(ctx context.Context, e tcell.Event) {
	switch e := e.(type) {
	case nil, *tcell.EventError: // the terminal has gone
		c.quit = true
	case *tcell.EventResize:
		c.term.invalidate()
	case *tcell.EventPaste:
		c.pasting = e.Start()
	case *tcell.EventKey:
		c.press(ctx, keyName(e))
		for _, h := range c.hosts {
			h.refreshUsage()
		}
	}
}

// watchSelected makes the preview follow the selected run.
func (c *console) watchSelected(ctx context.Context) {
	p := &c.preview
	r, ok := c.selected()
	if ok && p.host == r.host && p.target == r.target() {
		return
	}
	if p.cancel != nil {
		p.cancel()
	}
	*p = (preview{})
	if !ok || r.Generation == 0 && (r.State == lifecycle.Queued || r.TreeGone) { // it has had no screen
		return
	}
	client := r.host.Client
	target := r.target()
	p.host = r.host
	p.target = target
	ctx, p.cancel = context.WithCancel(ctx)
	show := func(screen adapters.Screen, err error) {
		c.post(ctx, func() {
			if ctx.Err() == nil {
				p.screen = screen
				p.err = err
			}
		})
	}
	go c.guarded(func() {
		for {
			err := client.Screens(ctx, target, func(s adapters.Screen) { show(s, nil) })
			if err == nil {
				return
			}
			show(adapters.Screen{}, fmt.Errorf("no preview: %w", err))
			if !wait.Sleep(ctx, firstRetry) {
				return
			}
		}
	})()
}
