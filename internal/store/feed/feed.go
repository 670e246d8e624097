package feed

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trace"
)

// Damaged is the Kind of the last Event of a trace that cannot be read to its end.
const Damaged = "damaged"

// A Feed returns each event of a state directory once. The zero value starts at the beginning.
type Feed struct {
	agents map[statedir.Agent]runs
}

// runs holds the read position in each of one agent's runs, by generation.
type runs map[int]*tail

type tail struct {
	trace.Tail
	// over means that the trace will give no more events.
	over bool
}

// Next calls each for every event of these agents since the last call, in order of time. After an error, the
// Feed must not be used again.
func (f *Feed) Next(agents []statedir.Agent, each func(api.Event) error) error {
	type source struct {
		api.Event
		next func() (api.Event, bool)
	}
	var sources []source
	known := map[statedir.Agent]runs{}
	for _, a := range agents {
		known[a] = f.agents[a]
		if known[a] == nil {
			known[a] = runs{}
		}
		next, stop := iter.Pull(known[a].events(a))
		defer stop()
		if e, ok := next(); ok {
			sources = append(sources, source{e, next})
		}
	}
	f.agents = known
	for len(sources) > 0 {
		first := 0
		for i, s := range sources {
			if s.Time.Before(sources[first].Time) {
				first = i
			}
		}
		if err := each(sources[first].Event); err != nil {
			return err
		}
		var more bool
		sources[first].Event, more = sources[first].next()
		if !more {
			sources = slices.Delete(sources, first, first+1)
		}
	}
	return nil
}

var errEnough = errors.New("no more is wanted")

func (known runs) events(a statedir.Agent) iter.Seq[api.Event] {
	return func(yield func(api.Event) bool) {
		if errors.Is(known.read(a, yield), trace.ErrGone) {
			clear(known) // the name was removed, and may have been given out again
			_ = known.read(a, yield)
		}
	}
}

func (known runs) read(a statedir.Agent, yield func(api.Event) bool) error {
	all, _ := a.Runs()
	for generation := range known {
		if len(all) == 0 || generation > all[len(all)-1].Generation() {
			return trace.ErrGone
		} else if generation < all[0].Generation() {
			delete(known, generation) // it was pruned
		}
	}
	for i, r := range all {
		t := known[r.Generation()]
		if t == nil {
			t = &tail{}
			known[r.Generation()] = t
		}
		if t.over {
			continue
		}
		e := api.Event{Agent: a.Name(), Generation: r.Generation()}
		err := t.Read(string(r), r.Keyring(), func(rec trace.Record) error {
			e.Time = rec.Time
			e.Seq = rec.Seq
			e.Kind = rec.Kind
			e.Text = Text(rec)
			e.Data = rec.Data
			if !yield(e) {
				return errEnough
			}
			return nil
		})
		if _, gone := os.Stat(string(r)); err != nil && !errors.Is(err, errEnough) && gone != nil && i < len(all)-1 {
			continue // it has just been pruned, or else the latest run is gone too
		}
		if errors.Is(err, errEnough) || errors.Is(err, trace.ErrGone) {
			return err
		}
		t.over = err != nil
		if t.over && !yield(api.Event{
			Time: time.Now().UTC(), Agent: e.Agent, Generation: e.Generation,
			Kind: Damaged, Text: scrub.Line(err.Error(), maxText),
		}) {
			return errEnough
		}
		// The hub can confirm that a session has ended after the next run has begun, but not long after.
		if _, err := os.Stat(r.Session()); i < len(all)-2 && errors.Is(err, fs.ErrNotExist) {
			t.over = true
		}
	}
	return nil
}
