package tmux

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/belay/belay/adapters"
)

// Attach runs a tmux client on a PTY of its own and relays it. So the detach
// key needs no binding on the server, and an outer tmux plays no part.
func (a *Adapter) Attach(ctx context.Context, p adapters.Pane, t adapters.Terminal) error {
	if _, err := a.Read(ctx, p); err != nil {
		return err
	}
	if t.Ready != nil {
		t.Ready() // tmux draws the screen afresh, and passes nothing through
	}
	err := a.view(ctx, p, t, os.Getenv("TERM"))
	if isUnknownTerminal(err) {
		err = a.view(ctx, p, t, "xterm-256color")
	}
	after := context.WithoutCancel(ctx)
	_, resizeErr := a.run(after, "", "if", "-F", "-t", p.Locator,
		"#{?session_attached,0,"+alive(p.ID)+"}", restoreSize(p.Locator))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	err = errors.Join(err, resizeErr)
	if err == nil {
		return nil
	}
	if _, now := a.Read(ctx, p); errors.Is(now, adapters.ErrGone) {
		return nil
	}
	return fmt.Errorf("cannot attach to tmux pane %s: %w", p.Locator, err)
}

// isUnknownTerminal reports whether a client failed because tmux does not know its TERM.
func isUnknownTerminal(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "terminal") || strings.Contains(err.Error(), "terminfo"))
}

// view runs one client until it exits or is detached.
func (a *Adapter) view(ctx context.Context, p adapters.Pane, t adapters.Terminal, termName string) error {
	ctx, detach := context.WithCancel(ctx)
	defer detach()
	tty, stop, err := relay(t, detach, func(tty string) { _, _ = a.run(ctx, "", "refresh-client", "-t", tty) })
	if err != nil {
		return err
	}
	defer stop()

	cmd := a.client(ctx, filepath.Dir(a.socket), append(a.flags(), "-N", "attach-session", "-E", "-t", p.Locator))
	cmd.Env = append(cmd.Env, "TERM="+termName)
	for _, name := range []string{"HOME", "TERMINFO", "TERMINFO_DIRS", "COLORTERM"} {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Stdin, cmd.Stdout = tty, tty
	cmd.SysProcAttr.Setctty = true
	// A client that is asked to leave puts the screen back as it was.
	cmd.Cancel = func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), exitGrace)
		defer cancel()
		if _, err := a.run(ctx, "", "detach-client", "-t", tty.Name()); err != nil {
			return cmd.Process.Signal(syscall.SIGTERM)
		}
		return nil
	}
	if err := runClient(ctx, cmd); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
