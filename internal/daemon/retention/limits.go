package retention

import (
	"errors"
	"io/fs"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

// A Limit bounds the age and total size of one agent's traces or recordings. Zero is no limit.
type Limit struct {
	Age  policies.Duration `json:"age"`
	Size policies.Size     `json:"size"`
}

// Limits apply to each agent of a state directory. Traces counts all of a run's files but its recording.
type Limits struct {
	Traces     Limit `json:"traces"`
	Recordings Limit `json:"recordings"`
}

const day = 24 * time.Hour

// Default returns the limits that apply until others are saved.
func Default() Limits {
	return Limits{
		Traces:     Limit{policies.Duration{Duration: 90 * day}, policies.Size{Bytes: 256 << 20}},
		Recordings: Limit{policies.Duration{Duration: 14 * day}, policies.Size{Bytes: 512 << 20}},
	}
}

// Load returns the current limits.
func Load(dir statedir.Dir) (Limits, error) {
	l := Default()
	if err := atomicfile.ReadJSON(dir.Retention(), &l); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return l, hint.With(err, "remove the file, to have the default limits again")
	}
	return l, nil
}

// Save makes these the current limits.
func (l Limits) Save(dir statedir.Dir) error {
	return errors.Join(dir.Make(), atomicfile.WriteJSON(dir.Retention(), l))
}

// item is something that takes room.
type item struct {
	run  statedir.Run
	path string
	// segment is the number of a trace segment, and otherwise zero.
	segment int
	size    int64
	changed time.Time
	// needed items count, but stay.
	needed bool
}

// excess returns the items, which are given oldest first, that must go for the rest to be within the limit.
func (l Limit) excess(items []item, now time.Time) (over []item) {
	var total int64
	for _, it := range items {
		total += it.size
	}
	for _, it := range items {
		if it.needed {
			continue
		}
		tooLarge := l.Size.Bytes != 0 && total > l.Size.Bytes
		tooOld := l.Age.Duration != 0 && now.Sub(it.changed) > l.Age.Duration
		if !tooLarge && !tooOld {
			break
		}
		over = append(over, it)
		total -= it.size
	}
	return over
}
