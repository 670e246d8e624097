package confine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/run"
)

// Below level full a tree carries a mark: a random hard RLIMIT_LOCKS. The
// kernel ignores that limit, every child inherits it, and none can raise it.

// adoptOrphans makes the caller a subreaper, and returns a new mark.
func adoptOrphans() (uint64, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("cannot become a subreaper: %w", err)
	}
	own := min(markOf(os.Getpid()), 1<<52)
	if own < 1<<32 {
		return 0, errors.New("cannot mark the agent's processes: the hard limit on file locks (ulimit -Hx) must be unlimited")
	}
	return own/2 + rand.Uint64N(own/2), nil
}

// markOf returns a process's mark. It reads /proc, because prlimit refuses a process whose ids differ.
func markOf(pid int) uint64 {
	limits, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/limits")
	_, rest, _ := strings.Cut(string(limits), "Max file locks")
	if fields := strings.Fields(rest); len(fields) > 1 {
		if mark, err := strconv.ParseUint(fields[1], 10, 64); err == nil {
			return mark
		}
	}
	return unix.RLIM_INFINITY
}

func below(pid int) func() ([]proc.Process, error) {
	return func() ([]proc.Process, error) { return proc.Descendants(pid) }
}

// sweep kills the chosen processes of a list, until two scans in a row find none. One scan can miss a process
// that forks and exits while it is made.
func sweep(ctx context.Context, list func() ([]proc.Process, error), chosen func(proc.Process) bool) error {
	for clean := 0; clean < 2; clean++ {
		found, err := list()
		if err != nil {
			return err
		}
		found = slices.DeleteFunc(found, func(p proc.Process) bool { return !chosen(p) })
		for _, p := range found {
			err = errors.Join(err, p.Signal(syscall.SIGKILL))
			clean = -1
		}
		for i := 0; i < len(found) && err == nil; i++ {
			err = found[i].Wait(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Reap kills a tree whose keeper has died, and returns nil once none of it is
// found. Below level full, a process that lowered its mark escapes if init is dead too.
func Reap(ctx context.Context, t run.Tree) error {
	if t.Mark == 0 {
		return t.Init.Kill(ctx)
	}
	err := sweep(ctx, below(t.Init.PID), func(proc.Process) bool { return t.Init.Alive() })
	return errors.Join(err, t.Init.Kill(ctx), sweep(ctx, proc.All, func(p proc.Process) bool {
		return p.Boot == t.Init.Boot && p.Start >= t.Init.Start && markOf(p.PID) == t.Mark
	}))
}
