package keeper

import (
	"context"
	"strings"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/scrub"
)

const (
	lastLines = 20
	// lastLookTimeout is how long the end of a run waits for its screen.
	lastLookTimeout = time.Second
)

var (
	// cursorMove matches the sequences by which a program draws in place.
	cursorMove = lazy.Regexp("\x1b\\[[0-9;]*[A-Hdf]")
	// cursorRight matches those that such a program writes in place of spaces.
	cursorRight = lazy.Regexp("(?:\x1b\\[[0-9]*[CG])+")
)

// lastLines returns the end of what the agent showed, once it has ended. Output that was drawn in
// place makes sense only as a screen, so it is taken from there if there is one.
func (k *keeper) lastLines() []string {
	shown := k.observer.lastOutput()
	if cursorMove().MatchString(shown) {
		if screen := k.lastScreen().Text(); strings.TrimSpace(screen) != "" {
			shown = screen
		}
	}
	shown = cursorRight().ReplaceAllString(shown, " ")
	return scrub.LastLines(k.secrets.Redact(shown), lastLines)
}

// lastScreen is the screen at which the agent was asked to leave, or else the one that it left.
func (k *keeper) lastScreen() adapters.Screen {
	k.observer.mu.Lock()
	endedAt := k.observer.endedAt
	k.observer.mu.Unlock()
	_, stopped := k.stop.current()
	if k.observer.blind || stopped && endedAt.Lines != nil {
		return endedAt
	}
	ctx, cancel := context.WithTimeout(context.Background(), lastLookTimeout)
	defer cancel()
	view, _ := agent{k}.Look(ctx) // with an error, it is the last that was seen
	return view.Screen
}
