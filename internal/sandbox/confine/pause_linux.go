package confine

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/wait"
)

const (
	// restPatience is how long the agent gets to finish what it is doing, such as drawing its answer.
	restPatience = time.Second
	// stopPatience is how long Pause tries to be gentle and exact, and stopTimeout how long it tries at all.
	stopPatience = 2 * time.Second
	stopTimeout  = 20 * time.Second
	lookInterval = 10 * time.Millisecond
)

// ErrEnded means that the agent's own process has ended, and the rest of its tree is being killed.
var ErrEnded = errors.New("the agent has ended")

// A Pause keeps the agent's processes stopped. It leaves guests alone.
//
// A process can arrange to be continued, as by a timer. So a Pause also notes how often each thread has given up the
// processor, which cannot stay the same if the thread runs.
type Pause struct {
	box *Sandbox
	// stopped are those that it has stopped, parents first.
	stopped []proc.ID
	holder  *holder
	threads map[string]string
}

// Pause stops every process of the agent, and returns when all are seen to stand still. Suspended does not show that.
func (b *Sandbox) Pause(ctx context.Context) (*Pause, error) {
	b.awaitRest(ctx)
	b.paused.Store(true)
	p := &Pause{box: b, holder: newHolder()}
	if err := p.stopAll(ctx); err != nil {
		p.Resume()
		return nil, err
	}
	return p, nil
}

func (b *Sandbox) agentProcesses() ([]proc.Process, error) {
	all, err := proc.Descendants(b.Tree.Init.PID)
	return slices.DeleteFunc(all, func(p proc.Process) bool { return b.IsGuest(p.PID) }), err
}

func (b *Sandbox) awaitRest(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, restPatience)
	defer cancel()
	for quiet := 0; quiet < 3 && b.agent.Alive() && wait.Sleep(ctx, lookInterval); quiet++ {
		all, _ := b.agentProcesses()
		if slices.ContainsFunc(all, func(p proc.Process) bool { return p.Busy }) {
			quiet = -1
		}
	}
}

func (p *Pause) stopAll(ctx context.Context) error {
	for began := time.Now(); time.Since(began) < stopTimeout; {
		all, err := p.box.agentProcesses()
		if err != nil {
			return err
		}
		if !p.box.agent.Alive() || !p.box.Tree.Init.Alive() {
			return ErrEnded
		}
		patient := time.Since(began) < stopPatience
		threads, moving := map[string]string{}, map[int]bool{}
		for _, process := range all {
			if readThreads(process.PID, threads, patient) {
				if !process.Suspended() {
					p.stop(process.ID) // it is stuck in the kernel, and must stop when it comes out
				}
				continue
			}
			moving[process.PID] = true
			// A shell that saw its child stop would take the terminal from it, so parents go first.
			if !patient || !moving[process.Parent] {
				p.stop(process.ID)
			}
		}
		if len(moving) == 0 && maps.Equal(threads, p.threads) {
			return nil
		}
		p.threads = threads
		if !wait.Sleep(ctx, lookInterval) {
			return context.Cause(ctx)
		}
	}
	return errors.New("the agent's processes would not stand still")
}

func (p *Pause) has(id proc.ID) bool { return slices.Contains(p.stopped, id) }

func (p *Pause) stop(id proc.ID) {
	if handlesContinue(id.PID) && p.holder.hold(id.PID) == nil || id.Suspended() {
		return
	}
	if id.Signal(syscall.SIGSTOP) == nil && !p.has(id) {
		p.stopped = append(p.stopped, id)
	}
}

// readThreads adds the state and the counts of context switches of each thread, and reports whether all stand still.
// Unless it is strict, it accepts a thread that is stuck in the kernel, as the parent of a stopped vfork child is.
func readThreads(pid int, into map[string]string, strict bool) (still bool) {
	dirs, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/task/*")
	still = len(dirs) > 0
	for _, dir := range dirs {
		// A thread shows as stopped just before its last switch, but has a wait channel only after it.
		channel, _ := os.ReadFile(filepath.Join(dir, "wchan"))
		status, _ := os.ReadFile(filepath.Join(dir, "status"))
		_, state, _ := strings.Cut(string(status), "\nState:\t")
		state, _, _ = strings.Cut(state, " ")
		into[dir] = state
		for line := range strings.Lines(string(status)) {
			if strings.HasPrefix(line, "voluntary_ctxt") || strings.HasPrefix(line, "nonvoluntary_ctxt") {
				into[dir] += line
			}
		}
		switch state {
		case "Z":
		case "T", "t":
			still = still && (!strict || string(channel) != "0")
		case "D":
			still = still && !strict
		default:
			still = false
		}
	}
	return still
}

// Held reports whether none of the agent's processes has run since the Pause began.
func (p *Pause) Held() bool {
	all, err := p.box.agentProcesses()
	threads := map[string]string{}
	for _, process := range all {
		readThreads(process.PID, threads, false)
	}
	return err == nil && maps.Equal(threads, p.threads)
}

// Resume continues the processes that the Pause has stopped. Call it once.
func (p *Pause) Resume() {
	p.box.paused.Store(false)
	for _, id := range slices.Backward(p.stopped) {
		_ = id.Signal(syscall.SIGCONT) // it may have been killed
	}
	p.holder.release()
}
