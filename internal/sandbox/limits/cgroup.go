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
	// initThreads is the room left for init, which dies if it is refused a thread.
	// What init does not use of it, a look takes back.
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

// locate finds a process's cgroup for a controller. One that v1 has, v2 lacks.
func locate(membership, mounts, controller string) cgroup {
	has := func(list string) bool { return slices.Contains(strings.Split(list, ","), controller) }
	var mechanism, path string
	for line := range strings.SplitSeq(membership, "\n") {
		switch f := strings.SplitN(line, ":", 3); {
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

// enter moves init to a new cgroup below own. It returns none if the host does not let it.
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

// delegate reports whether the children of a v2 cgroup have both controllers,
// and gives them those if it holds none but this process and init. Only an empty
// cgroup can, so the two step down into a leaf, which goes when its parent does.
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
	_, _ = move(c), syscall.Rmdir(leaf.dir)
	return false
}

func (c cgroup) holds(limit int64) run.Limit {
	if limit == 0 {
		return run.Limit{}
	}
	return run.Limit{Limit: limit, Mechanism: cmp.Or(c.mechanism, Watchdog)}
}

// limitMemory covers swap where the kernel accounts for it. Over means that the
// tree holds more already, for which v2 kills and v1 refuses the limit.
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
		// A cgroup inherits "hang rather than kill", and the limit with swap may never be the lower.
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

// tasks returns how many there are, and how many forks the kernel has refused.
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

// remove kills what is in a cgroup until the kernel lets it go.
func remove(ctx context.Context, dir string) error {
	if !strings.HasPrefix(filepath.Base(dir), prefix) {
		return errors.New("it is not belay's")
	}
	for c := (cgroup{dir: dir}); ; time.Sleep(5 * time.Millisecond) {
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
		// A pid that is still listed after it was identified was no stranger's.
		for _, word := range c.words("cgroup.procs") {
			_ = found[word].Signal(syscall.SIGKILL)
		}
	}
}
