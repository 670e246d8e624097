package limits

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/run"
)

const (
	// prefix begins the name of every tree's cgroup, and Cleanup touches no other.
	prefix = "belay-"
	// initThreads is the room left for init, which dies if it is refused a thread. The periodic check keeps the
	// agent from using what init leaves of it.
	initThreads = 16
	// maxTasks is the most that pids.max takes.
	maxTasks = 1 << 22
)

type cgroup struct{ mechanism, dir string }

func ownCgroups() (memory, pids cgroup) {
	membership, _ := os.ReadFile("/proc/self/cgroup")
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	return locate(string(membership), string(mounts), "memory"), locate(string(membership), string(mounts), "pids")
}

// locate finds a process's cgroup for a controller. A controller that is on cgroup v1 is missing from v2.
func locate(membership, mounts, controller string) cgroup {
	has := func(list string) bool { return slices.Contains(strings.Split(list, ","), controller) }
	var mechanism, path string
	for line := range strings.SplitSeq(membership, "\n") {
		f := strings.SplitN(line, ":", 3)
		switch {
		case len(f) < 3:
		case has(f[1]):
			mechanism, path = Cgroup1, f[2]
		case f[1] == "" && mechanism == "":
			mechanism, path = Cgroup2, f[2]
		}
	}
	// A cgroup outside the reader's cgroup namespace shows as "/../x".
	if path != filepath.Clean(path) {
		return cgroup{}
	}
	for line := range strings.Lines(mounts) {
		f := strings.Fields(line)
		kind, options := f[len(f)-3], f[len(f)-1]
		if mechanism == Cgroup2 && kind == "cgroup2" || mechanism == Cgroup1 && kind == "cgroup" && has(options) {
			if rel, err := filepath.Rel(f[3], path); err == nil && filepath.IsLocal(rel) {
				return cgroup{mechanism, filepath.Join(f[4], rel)}
			}
		}
	}
	return cgroup{}
}

// enter moves init to a new cgroup below own. It returns the zero cgroup if the host does not allow that.
func (g *Guard) enter(own cgroup, name string) cgroup {
	if own.dir == "" || own.mechanism == Cgroup2 && !own.delegate(g.init.PID) {
		return cgroup{}
	}
	leaf := fmt.Sprintf("%s%.64s-%d-%d", prefix, url.PathEscape(name), g.init.PID, g.init.Start)
	c := cgroup{own.mechanism, filepath.Join(own.dir, leaf)}
	if mkdir(c.dir) != nil {
		return cgroup{}
	}
	if c.write("cgroup.procs", g.init.PID) != nil {
		_ = syscall.Rmdir(c.dir)
		return cgroup{}
	}
	g.made = append(g.made, c.dir)
	return c
}

// mkdir is a variable so that a test can fill a directory as the kernel would.
var mkdir = func(dir string) error { return os.Mkdir(dir, 0o755) }

// delegate reports whether the children of a v2 cgroup have the memory and pids controllers. If not, it enables
// them, provided that the cgroup holds only this process and init. Only an empty cgroup can enable controllers,
// so the two processes move into a leaf, which is removed with its parent.
func (c cgroup) delegate(init int) bool {
	both := func(file string) bool {
		words := c.words(file)
		return slices.Contains(words, "memory") && slices.Contains(words, "pids")
	}
	if both("cgroup.subtree_control") {
		return true
	}
	ours := []string{strconv.Itoa(os.Getpid()), strconv.Itoa(init)}
	foreign := func(pid string) bool { return !slices.Contains(ours, pid) }
	leaf := cgroup{Cgroup2, filepath.Join(c.dir, "keeper")}
	if !both("cgroup.controllers") || slices.ContainsFunc(c.words("cgroup.procs"), foreign) || mkdir(leaf.dir) != nil {
		return false
	}
	move := func(to cgroup) error {
		return errors.Join(to.write("cgroup.procs", ours[0]), to.write("cgroup.procs", ours[1]))
	}
	if move(leaf) == nil && c.write("cgroup.subtree_control", "+memory +pids") == nil {
		return true
	}
	_ = move(c)
	_ = syscall.Rmdir(leaf.dir)
	return false
}

func (c cgroup) holds(limit int64) run.Limit {
	if limit == 0 {
		return run.Limit{}
	}
	return run.Limit{Limit: limit, Mechanism: cmp.Or(c.mechanism, Watchdog)}
}

// limitMemory sets the memory limit, which covers swap if the kernel accounts for it. over means that the tree
// already holds more: v1 then refuses the limit, where v2 would kill.
func (c cgroup) limitMemory(bytes int64) (over bool, err error) {
	optional := func(file string, value any) error {
		if err := c.write(file, value); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	switch {
	case c.mechanism == Cgroup2 && bytes == 0:
		err = errors.Join(c.write("memory.max", "max"), optional("memory.swap.max", "max"))
	case c.mechanism == Cgroup2:
		err = errors.Join(optional("memory.swap.max", 0), c.write("memory.max", bytes))
	case c.mechanism == Cgroup1:
		// A cgroup inherits "hang rather than kill", so that is switched off. The limit with swap may never be the
		// lower of the two.
		const withSwap = "memory.memsw.limit_in_bytes"
		bytes = cmp.Or(bytes, -1)
		err = errors.Join(
			c.write("memory.oom_control", 0),
			optional(withSwap, -1),
			c.write("memory.limit_in_bytes", bytes),
			optional(withSwap, bytes),
		)
		if errors.Is(err, syscall.EBUSY) {
			return true, nil
		}
	}
	return false, err
}

func (c cgroup) limitTasks(n int) error {
	switch {
	case c.dir == "":
		return nil
	case n == 0 || n > maxTasks-initThreads:
		return c.write("pids.max", "max")
	}
	return c.write("pids.max", n+initThreads)
}

func (c cgroup) oomKills() (int64, error) {
	if c.mechanism == Cgroup1 {
		return sum(filepath.Join(c.dir, "memory.oom_control"), "oom_kill")
	}
	return sum(filepath.Join(c.dir, "memory.events"), "oom_kill")
}

// tasks returns the number of processes and threads, and how many forks the kernel has refused.
func (c cgroup) tasks() (n int, refused int64, err error) {
	n, _ = strconv.Atoi(strings.Join(c.words("pids.current"), ""))
	refused, err = sum(filepath.Join(c.dir, "pids.events"), "max")
	return n, refused, err
}

func (c cgroup) words(file string) []string {
	text, _ := os.ReadFile(filepath.Join(c.dir, file))
	return strings.Fields(string(text))
}

func (c cgroup) write(file string, value any) error {
	f, err := os.OpenFile(filepath.Join(c.dir, file), os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(f, value)
	return errors.Join(err, f.Close())
}

// remove kills the processes in a cgroup until the kernel lets it be removed.
func remove(ctx context.Context, dir string) error {
	if !strings.HasPrefix(filepath.Base(dir), prefix) {
		return errors.New("belay did not create it")
	}
	c := cgroup{dir: dir}
	for {
		err := syscall.Rmdir(dir)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if !errors.Is(err, syscall.EBUSY) || ctx.Err() != nil {
			return err
		}
		_ = c.write("pids.max", 0) // so that no fork outruns the kills
		found := map[string]proc.ID{}
		for _, word := range c.words("cgroup.procs") {
			pid, _ := strconv.Atoi(word)
			found[word], _ = proc.Find(pid)
		}
		// A pid that is still listed after it was identified has not been reused by another process.
		for _, word := range c.words("cgroup.procs") {
			_ = found[word].Signal(syscall.SIGKILL)
		}
		time.Sleep(5 * time.Millisecond)
	}
}
