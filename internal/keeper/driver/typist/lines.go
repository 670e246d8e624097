package typist

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/keeper/driver"
	"github.com/belay/belay/internal/model/api"
)

// With no bracketed paste a program may act on each line as it comes, so a line
// that was typed ahead would answer whatever the line before it asks.

// longestHold is how long a person's keys are held back from an agent that is busy with a line.
const longestHold = time.Second

// leadingLines types all lines but the last, each when the agent waits for it, and returns the last.
func (a *attempt) leadingLines(ctx context.Context, keys string) (last string, err error) {
	lines := strings.Split(keys, "\n")
	for i, line := range lines[:len(lines)-1] {
		taken := i
		patience := api.LeastProofTime + time.Duration(len(line))*time.Millisecond/10
		if ctx.Err() == nil && a.enter(ctx, line+"\n", patience) {
			taken++
			err = a.awaitNext(ctx, line, lines[i+1])
		} else {
			err = driver.ErrUnread
		}
		a.stranded = true
		if err != nil {
			a.look(ctx)
			err = fmt.Errorf("the agent took %d of %d lines, and no more were typed: %w", taken, len(lines), err)
			return "", hint.With(err, "look with belay read before you send the rest")
		}
	}
	if len(lines) > 1 && a.look(ctx) {
		a.before.Screen = a.view.Screen
	}
	last = lines[len(lines)-1]
	if a.modes.Paste {
		return Encode(last, a.modes)
	}
	return last, nil
}

// awaitNext returns once the agent has dealt with a line, and the next may follow.
func (a *attempt) awaitNext(ctx context.Context, line, next string) (err error) {
	soon, cancel := context.WithTimeout(ctx, longestHold)
	defer cancel()
	if !poll(soon, kernelPause, a.reading) {
		a.release()
		if !poll(ctx, lookPause, a.reading) {
			return errNotReading
		}
		release, err := a.keyboard.Hold(ctx)
		if err != nil {
			return err
		}
		a.release = release
	}
	since := a.view.Written
	a.view, _ = a.observer.Glance()
	a.modes = a.keyboard.Modes()
	switch {
	case !a.view.LastKey.Equal(a.before.LastKey):
		return errors.New("someone typed at the agent")
	case a.harness.Asks(reply(a.observer.OutputSince(since), line)):
		return errors.New("the agent asked a question, and the next line would have answered it")
	}
	// The line may have started another program, with other modes.
	_, err = Encode(next, a.modes)
	if err == nil && !a.raw {
		err = checkTabs(next, Modes{Raw: a.modes.Raw})
	}
	return err
}

// reply is what a program made of a line, less the line's echoes. It is taken
// from the output, since the substrate's screen may not show it yet.
func reply(output, line string) adapters.Screen {
	echo := scrub.LastLines(line, 1)
	rows := scrub.LastLines(output, adapters.Rows)
	rows = slices.DeleteFunc(rows, func(row string) bool { return slices.Contains(echo, row) })
	return adapters.NewScreen(strings.Join(rows, "\n"), nil)
}
