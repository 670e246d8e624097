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
	"github.com/belay/belay/supervisor"
)

// ErrShutDown ends the console once every source has been shut down.
var ErrShutDown = errors.New("belay was shut down")

// frameGap is the least time between frames that no key asked for.
const frameGap = 50 * time.Millisecond

// Options configure [Top].
type Options struct {
	Sources []Source
	Filter  string
	// Bell rings when an agent comes to need a person.
	Bell bool
}

type console struct {
	fleet
	term  *terminal
	posts chan func()
	bell  bool

	// mode, if set, has the keys and the bottom line.
	mode mode
	// said is the outcome of the last action, shown until a key is pressed.
	said    span
	drafts  map[seat]string
	preview preview
	// scroll is the first row shown, and page how many are.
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
	c := &console{term: term, posts: make(chan func(), 256), bell: o.Bell, drafts: map[seat]string{}, fleet: fleet{filter: o.Filter}}
	for _, s := range o.Sources {
		c.hosts = append(c.hosts, &host{Source: s, stirred: make(chan struct{}, 1)})
	}
	return c
}

// run leaves its goroutines to end with its context: none may delay the terminal's return.
func (c *console) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, h := range c.hosts {
		go c.guarded(func() { c.follow(ctx, h) })()
	}
	next, due := time.NewTimer(0), false
	defer next.Stop()
	for !c.quit {
		select {
		case <-ctx.Done():
			return nil
		case e := <-c.term.events:
			if c.handle(ctx, e); len(c.term.events) == 0 {
				next.Reset(0)
				due = true
			}
		case do := <-c.posts:
			if do(); !due {
				next.Reset(frameGap)
				due = true
			}
		case <-next.C:
			if !slices.ContainsFunc(c.hosts, func(h *host) bool { return !h.shutDown }) {
				return ErrShutDown
			}
			now := time.Now()
			c.draw(ctx, now)
			next.Reset(c.untilAged(now))
			due = false
		}
	}
	return nil
}

func (c *console) draw(ctx context.Context, now time.Time) {
	c.watchSelected(ctx)
	cols, rows := c.term.Size()
	c.term.paint(c.frame(cols, rows, now))
}

// untilAged is how long the ages on the screen stay true enough.
func (c *console) untilAged(now time.Time) time.Duration {
	shown := c.rows[min(c.scroll, len(c.rows)):min(c.scroll+c.page, len(c.rows))]
	if slices.ContainsFunc(shown, func(r row) bool { return now.Sub(r.Since) < time.Minute }) {
		return time.Second
	}
	return 10 * time.Second
}

// post has the console's own goroutine do something.
func (c *console) post(ctx context.Context, do func()) {
	select {
	case c.posts <- do:
	case <-ctx.Done():
	}
}

// guarded gives the terminal back before a panic ends the process.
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

func (c *console) learn(h *host, agents []supervisor.Status) {
	if h.update(agents) && c.bell {
		_ = c.term.Beep()
	}
	c.arrange()
	if m, ok := c.mode.(*answering); ok {
		m.check(c)
	}
}

func (c *console) lose(h *host, why error) {
	h.trouble, h.shutDown = why, errors.Is(why, ErrShutDown)
	c.arrange()
}

func (c *console) handle(ctx context.Context, e tcell.Event) {
	switch e := e.(type) {
	case nil, *tcell.EventError: // the terminal has gone
		c.quit = true
	case *tcell.EventResize:
		c.term.forget()
	case *tcell.EventPaste:
		c.pasting = e.Start()
	case *tcell.EventKey:
		c.press(ctx, keyName(e))
		for _, h := range c.hosts {
			h.stir()
		}
	}
}

// watchSelected has the preview follow the selected run.
func (c *console) watchSelected(ctx context.Context) {
	p := &c.preview
	r, ok := c.selected()
	if ok && p.host == r.host && p.target == r.target() {
		return
	}
	if p.cancel != nil {
		p.cancel()
	}
	if *p = (preview{}); !ok {
		return
	}
	client, target := r.host.Client, r.target()
	p.host, p.target = r.host, target
	ctx, p.cancel = context.WithCancel(ctx)
	show := func(screen adapters.Screen, err error) {
		c.post(ctx, func() {
			if ctx.Err() == nil {
				p.screen, p.err = screen, err
			}
		})
	}
	go c.guarded(func() {
		for {
			err := client.Screens(ctx, target, func(s adapters.Screen) { show(s, nil) })
			if err == nil {
				return
			}
			if show(adapters.Screen{}, fmt.Errorf("no preview: %w", err)); !wait.Sleep(ctx, firstRetry) {
				return
			}
		}
	})()
}
