package queue

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

const (
	// DefaultLimit is how many items run at once until the operator says otherwise.
	DefaultLimit = 3
	// MaxLimit is the highest limit.
	MaxLimit = 10_000
	// MaxItems is how many items a queue holds, including those that have ended.
	MaxItems = 100_000
)

// Config is what a Queue is made from.
type Config struct {
	// Dir is a folder of the queue's own, which it makes when it needs it. Only one Queue may have it open.
	Dir      string
	Launcher Launcher
	// Changed, if set, is called after each change. busy says whether an item runs or will start by itself.
	// It is called with the queue's lock held, so it must be quick, and must not call the queue.
	Changed func(busy bool)
	// NeverRan, if set, is called in the same way with the status of an item whose run could not be made.
	NeverRan func(run.Status)
	// Landed, if set, says where the present work of an item has landed, or returns nil.
	Landed func(name string) *run.Landed
}

// A Queue is safe for concurrent use.
type Queue struct {
	config   Config
	payloads payloads
	// wake makes Serve look for work.
	wake    chan struct{}
	changed wait.Signal

	mu       sync.Mutex
	journal  journal
	settings settings
	order    []*item
	items    map[string]*item
	// keys has the items that have a key.
	keys    map[string]*item
	running map[string]*item
	// unfollowed are the running items that Serve has yet to hand to the Launcher.
	unfollowed []*item
	// damage is why the journal could not be read. Such a queue is empty, and refuses every change.
	damage error
	// frozen means that nothing more starts in this process.
	frozen bool
	// failure is why the last start could not be recorded, and retryAt is when to try again.
	failure error
	retryAt time.Time

	revision int
	// tally is nil after a change to an item.
	tally *tally
}

func newQueue(config Config) *Queue {
	return &Queue{
		config:   config,
		payloads: payloads{dir: filepath.Join(config.Dir, "payloads"), users: map[string]int{}},
		wake:     make(chan struct{}, 1),
		journal:  journal{path: filepath.Join(config.Dir, "journal.jsonl")},
		settings: settings{Limit: DefaultLimit},
		items:    map[string]*item{},
		keys:     map[string]*item{},
		running:  map[string]*item{},
	}
}

// Open reads a queue from its folder, and starts nothing.
// With an error, it returns an empty queue that reports that error, and refuses every change.
func Open(config Config) (*Queue, error) {
	q := newQueue(config)
	if err := q.journal.read(q.apply); err != nil {
		q = newQueue(config)
		q.damage = fmt.Errorf("cannot read the queue: %w", err)
		return q, q.damage
	}
	for _, it := range q.order {
		q.payloads.hold(it.Parts)
		if it.State == api.ItemRunning {
			it.unheard = true
			q.unfollowed = append(q.unfollowed, it)
		}
	}
	q.payloads.sweep()
	if len(q.order) > 0 {
		q.announce()
	}
	return q, nil
}

// apply makes a change in memory.
func (q *Queue) apply(c change) {
	if c.Settings != nil {
		q.settings = *c.Settings
	}
	for _, name := range c.Remove {
		if it := q.items[name]; it != nil {
			delete(q.items, name)
			delete(q.keys, it.Key)
			delete(q.running, name)
		}
	}
	if len(c.Remove) > 0 {
		q.order = slices.DeleteFunc(q.order, func(it *item) bool { return q.items[it.Name] != it })
	}
	for _, r := range c.Put {
		it := q.items[r.Name]
		if it == nil {
			it = &item{}
			q.items[r.Name] = it
			q.order = append(q.order, it)
		}
		it.record = r
		if r.Key != "" {
			q.keys[r.Key] = it
		}
		delete(q.running, r.Name)
		if r.State == api.ItemRunning {
			q.running[r.Name] = it
		}
	}
	q.tally = nil
}

// commit makes a change, if it can first be recorded.
func (q *Queue) commit(c change) error {
	if q.damage != nil {
		return q.damage
	}
	if err := q.write(c); err != nil {
		return fmt.Errorf("cannot write the queue: %w", err)
	}
	q.apply(c)
	q.compact()
	q.announce()
	return nil
}

// note makes a change that has happened whether or not it can be recorded. The next queue would learn of it again
// from its Launcher.
func (q *Queue) note(c change) {
	if err := q.commit(c); err != nil {
		slog.Error("cannot record a change", "err", err)
		q.apply(c)
		q.announce()
	}
}

func (q *Queue) write(c change) error {
	if q.journal.size == 0 {
		if err := os.MkdirAll(q.config.Dir, 0o700); err != nil {
			return err
		}
	}
	return q.journal.append(c)
}

// compact writes the journal anew once most of it is out of date.
func (q *Queue) compact() {
	if q.journal.entries < 4*len(q.order)+256 {
		return
	}
	all := change{Settings: &q.settings}
	for _, it := range q.order {
		all.Put = append(all.Put, it.record)
	}
	if err := q.journal.replace(all); err != nil {
		slog.Error("cannot shorten the queue's journal", "err", err)
	}
}

// announce tells everyone who waits of a change.
func (q *Queue) announce() {
	q.revision++
	if q.config.Changed != nil {
		s := q.summary()
		willStart := s.Queued > s.Held && s.Limit > 0 && (s.Paused == "" || !s.ResumesAt.IsZero())
		q.config.Changed(s.Running > 0 || willStart)
	}
	q.changed.Broadcast()
	wait.Nudge(q.wake)
}
