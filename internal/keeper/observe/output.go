package observe

import (
	"context"
	"strings"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/lazy"
)

const (
	// tailSize is how much output is kept for an agent's last lines.
	tailSize = 16 << 10
	// lastLookTimeout is how long the end of a run waits for its screen.
	lastLookTimeout = time.Second
)

var (
	// cursorMove matches the sequences by which a program draws in place.
	cursorMove = lazy.Regexp("\x1b\\[[0-9;]*[A-Hdf]")
	// cursorRight matches those that such a program writes in place of spaces.
	cursorRight = lazy.Regexp("(?:\x1b\\[[0-9]*[CG])+")
)

// keepTail adds to the tail, and drops its older half when it is full. o.mu must be held.
func (o *Observer) keepTail(p []byte) {
	if len(o.tail) > tailSize {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-tailSize/2:]...)
	}
	o.tail = append(o.tail, p[max(0, len(p)-tailSize):]...)
}

// Modes returns whether the agent has turned on bracketed paste, and application cursor keys.
func (o *Observer) Modes() (paste, cursorKeys bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.output.Paste, o.output.CursorKeys
}

// OutputSince returns the end of what the agent has written since a View had this value of Written.
func (o *Observer) OutputSince(written int64) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	wanted := o.agent.view.Written - written
	return string(o.tail[max(0, int64(len(o.tail))-wanted):])
}

// Shown returns the last screen that was seen or, if that is blank, the end of the output.
func (o *Observer) Shown() string {
	v, _ := o.Glance()
	if shown := strings.Join(v.Screen.Lines, "\n"); strings.TrimSpace(shown) != "" {
		return shown
	}
	return o.OutputSince(0)
}

// LastShown returns the end of what the agent showed, once it has ended. Output that was drawn in place makes sense
// only as a screen, so it is taken from there if there is one. askedToLeave means that belay ended the run.
func (o *Observer) LastShown(askedToLeave bool) string {
	shown := o.OutputSince(0)
	if cursorMove().MatchString(shown) {
		screen := o.finalScreen(askedToLeave).Text()
		if strings.TrimSpace(screen) != "" {
			shown = screen
		}
	}
	return cursorRight().ReplaceAllString(shown, " ")
}

// finalScreen is the screen at which the agent was asked to leave, or else the one that it left.
func (o *Observer) finalScreen(askedToLeave bool) adapters.Screen {
	o.mu.Lock()
	last := o.lastScreen
	o.mu.Unlock()
	if o.agent.noScreen || askedToLeave && last.Lines != nil {
		return last
	}
	ctx, cancel := context.WithTimeout(context.Background(), lastLookTimeout)
	defer cancel()
	v, _ := o.Look(ctx)
	return v.Screen
}
