package limits

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/run"
)

// Limits bound one tree. Zero means no limit.
type Limits struct {
	// Memory is in bytes.
	Memory    int64
	Processes int
}

// The mechanisms, best first.
const (
	Cgroup2  = "cgroup2"
	Cgroup1  = "cgroup1"
	Watchdog = "watchdog"
)

// A Guard holds one tree to its limits. It is safe for concurrent use.
type Guard struct {
	init proc.ID
	// A zero cgroup leaves its limit to the watchdog.
	memory, pids cgroup
	made         []string
	exceeded     chan string
	closed       chan struct{}
	watching     sync.WaitGroup
	start, stop  sync.Once

	mu     sync.Mutex
	limits Limits
	cause  string
}

// Apply limits every process that init will start. name becomes part of the cgroup's name. With no limits,
// Apply creates nothing and starts nothing.
func Apply(name string, init proc.ID, l Limits) (*Guard, error) {
	return apply(name, init, l, ownCgroups)
}

func apply(name string, init proc.ID, l Limits, own func() (memory, pids cgroup)) (*Guard, error) {
	g := &Guard{init: init, exceeded: make(chan string, 1), closed: make(chan struct{})}
	if l == (Limits{}) {
		return g, nil
	}
	if !init.Alive() {
		return nil, fmt.Errorf("cannot limit the agent: %w", proc.ErrGone)
	}
	memory, pids := own()
	g.memory = g.enter(memory, name)
	g.pids = g.memory
	if pids != memory {
		g.pids = g.enter(pids, name)
	}
	if err := g.Set(l); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

// Set replaces the limits. A tree that is already over a new limit has exceeded it. If Apply was given no
// limits, the watchdog enforces them, because a new cgroup would not count the memory that a running tree
// already has.
func (g *Guard) Set(l Limits) error {
	if l.Memory < 0 || l.Processes < 0 {
		return errors.New("cannot limit the agent: a limit is negative")
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.isClosed() {
		return errors.New("cannot limit the agent: its run is over")
	}
	over, err := g.memory.limitMemory(l.Memory)
	if err != nil {
		return fmt.Errorf("cannot limit the agent's memory: %w", err)
	}
	g.limits.Memory = l.Memory
	if over {
		g.exceed(g.tooLarge())
	}
	if err := g.pids.limitTasks(l.Processes); err != nil {
		return fmt.Errorf("cannot limit the agent's processes: %w", err)
	}
	g.limits = l
	if l != (Limits{}) {
		g.start.Do(func() { g.watching.Go(g.watch) })
	}
	return nil
}

// Report returns the current limits, and what enforces them.
func (g *Guard) Report() run.LimitsReport {
	g.mu.Lock()
	defer g.mu.Unlock()
	return run.LimitsReport{
		Memory:    g.memory.holds(g.limits.Memory),
		Processes: g.pids.holds(int64(g.limits.Processes)),
		Cgroups:   g.made,
	}
}

// Exceeded receives one sentence, when the tree has gone over a limit and must be ended.
func (g *Guard) Exceeded() <-chan string { return g.exceeded }

// Check checks the limits now, and returns the sentence that Exceeded gives, or "". Call it when the agent has
// ended, since the kernel may have killed it after the last periodic check.
func (g *Guard) Check() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.cause == "" && !g.isClosed() {
		g.exceed(g.look())
	}
	return g.cause
}

// Close checks the limits once more, stops watching and calls Cleanup. It is safe to repeat.
func (g *Guard) Close() error {
	g.Check()
	g.mu.Lock()
	g.stop.Do(func() { close(g.closed) })
	g.mu.Unlock()
	g.watching.Wait()
	return Cleanup(g.Report())
}

// Cleanup kills what is left in a report's cgroups and removes them. It is safe to repeat.
func Cleanup(r run.LimitsReport) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	for _, dir := range r.Cgroups {
		if failed := remove(ctx, dir); failed != nil {
			err = errors.Join(err, fmt.Errorf("cannot remove the cgroup %s: %w", dir, failed))
		}
	}
	return err
}

func (g *Guard) isClosed() bool {
	select {
	case <-g.closed:
		return true
	default:
		return false
	}
}

// watch checks the limits four times a second, or as seldom as once a second if checks are slow.
func (g *Guard) watch() {
	for began := time.Now(); g.Check() == ""; began = time.Now() {
		select {
		case <-time.After(min(max(100*time.Since(began), time.Second/4), time.Second)):
		case <-g.closed:
			return
		}
	}
}

func (g *Guard) exceed(cause string) {
	if g.cause == "" && cause != "" {
		g.cause = cause
		g.exceeded <- cause
	}
}

// look says which limit the tree has exceeded, or returns "". It fails closed: a limit that cannot be checked
// counts as exceeded.
func (g *Guard) look() string {
	large, memoryErr := g.overMemory()
	many, tasksErr := g.overTasks()
	switch {
	case large:
		return g.tooLarge()
	case many:
		return fmt.Sprintf("the agent went over its limit of %d processes and threads", g.limits.Processes)
	case memoryErr != nil:
		return fmt.Sprintf("the agent's memory can no longer be watched: %v", memoryErr)
	case tasksErr != nil:
		return fmt.Sprintf("the agent's processes can no longer be counted: %v", tasksErr)
	}
	return ""
}

func (g *Guard) tooLarge() string {
	return "the agent went over its memory limit of " + humanize.IBytes(uint64(g.limits.Memory))
}

func (g *Guard) overMemory() (bool, error) {
	switch {
	case g.limits.Memory == 0:
		return false, nil
	case g.memory.dir == "":
		return holdsMore(g.init, g.limits.Memory)
	}
	kills, err := g.memory.oomKills()
	return kills > 0, err
}

func (g *Guard) overTasks() (bool, error) {
	switch {
	case g.limits.Processes == 0:
		return false, nil
	case g.pids.dir == "":
		n, err := countTasks(g.init)
		return n > g.limits.Processes, err
	}
	n, refused, err := g.pids.tasks()
	return refused > 0 || n-len(threads(g.init.PID)) > g.limits.Processes, err
}
