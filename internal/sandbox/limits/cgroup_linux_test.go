package limits

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestLocate(t *testing.T) {
	const (
		v2     = "30 1 0:26 / /cg/two rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
		v1     = "31 1 0:27 / /cg/pids rw - cgroup cgroup rw,pids\n32 1 0:28 / /cg/mem rw - cgroup cgroup rw,cpu,memory\n"
		docker = "32 1 0:28 /docker/a /cg/mem rw - cgroup cgroup rw,memory\n"
	)
	for _, c := range []struct {
		membership, mounts string
		want               cgroup
	}{
		{"0::/user.slice/a:b.scope\n", v2, cgroup{Cgroup2, "/cg/two/user.slice/a:b.scope"}},
		{"3:pids:/p\n2:cpu,memory:/m\n0::/\n", v2 + v1, cgroup{Cgroup1, "/cg/mem/m"}},
		{"2:memory:/docker/a\n", docker, cgroup{Cgroup1, "/cg/mem"}},
		{"2:memory:/docker/ab\n", docker, cgroup{}},
		{"2:memory:/m\n0::/\n", v2, cgroup{}},
		{"0::/../other\n", v2, cgroup{}},
		{"", "", cgroup{}},
	} {
		if got := locate(c.membership, c.mounts, "memory"); got != c.want {
			t.Errorf("%q: got %v, want %v", c.membership, got, c.want)
		}
	}
}

// pretend limits a tree in a plain directory that has the files of a cgroup v2.
// It shows what is read and written, and nothing of what a kernel makes of that.
func pretend(tr *tree, files map[string]string) (own cgroup, g *Guard) {
	own, kernel := cgroup{Cgroup2, tr.TempDir()}, mkdir
	tr.Cleanup(func() { mkdir = kernel })
	mkdir = func(dir string) error {
		must(tr, os.Mkdir(dir, 0o755))
		for name := range strings.FieldsSeq("cgroup.procs memory.max memory.swap.max memory.events pids.max pids.current pids.events") {
			must(tr, os.WriteFile(filepath.Join(dir, name), nil, 0o644))
		}
		return nil
	}
	for name, text := range files {
		must(tr, os.WriteFile(filepath.Join(own.dir, name), []byte(text), 0o644))
	}
	g, err := apply("dev-1", tr.init, Limits{1 << 30, 10}, func() (_, _ cgroup) { return own, own })
	must(tr, err)
	tr.Cleanup(func() { _ = g.Close() }) // a plain directory does not go with its files
	return own, g
}

func (tr *tree) reads(c cgroup, files map[string]string) {
	tr.Helper()
	for name, want := range files {
		if got := strings.Join(c.words(name), " "); got != want {
			tr.Errorf("%s has %q, want %q", name, got, want)
		}
	}
}

func TestCgroup2Files(t *testing.T) {
	for want, event := range map[string]func(cgroup) error{
		"memory limit of 1.0 GiB": func(c cgroup) error { return c.write("memory.events", "max 9\noom 1\noom_kill 1\n") },
		"limit of 10 processes":   func(c cgroup) error { return c.write("pids.events", "max 1\n") },
		"no longer be watched":    func(c cgroup) error { return os.Remove(c.dir + "/memory.events") },
	} {
		tr := newTree(t)
		own, g := pretend(tr, map[string]string{"cgroup.subtree_control": "cpu memory pids\n"})
		if r := g.Report(); r.Memory.Mechanism != Cgroup2 || r.Processes.Mechanism != Cgroup2 || len(r.Cgroups) != 1 || filepath.Dir(r.Cgroups[0]) != own.dir {
			t.Fatalf("reported %+v", r)
		}
		tr.reads(g.memory, map[string]string{"cgroup.procs": strconv.Itoa(tr.init.PID), "memory.max": "1073741824", "memory.swap.max": "0", "pids.max": "26"})
		must(t, g.Set(Limits{}))
		tr.reads(g.memory, map[string]string{"memory.max": "max", "memory.swap.max": "max", "pids.max": "max"})
		must(t, g.Set(Limits{1 << 30, 10}))
		must(t, g.memory.write("memory.events", "max 9\noom_kill 0\n"))
		tr.within(g)
		must(t, event(g.memory))
		tr.exceeds(g, want)
	}
}

func TestCgroup2IsChangedOnlyIfItHoldsNoStranger(t *testing.T) {
	for _, c := range []struct{ controllers, stranger, subtree, mechanism string }{
		{"cpu memory pids", "", "+memory +pids", Cgroup2},
		{"cpu memory pids", "1", "", Watchdog},
		{"cpu pids", "", "", Watchdog},
	} {
		tr := newTree(t)
		own, g := pretend(tr, map[string]string{
			"cgroup.controllers": c.controllers, "cgroup.subtree_control": "",
			"cgroup.procs": fmt.Sprintln(os.Getpid(), tr.init.PID, c.stranger),
		})
		tr.reads(own, map[string]string{"cgroup.subtree_control": c.subtree})
		made, _ := filepath.Glob(own.dir + "/*/cgroup.procs")
		if got := g.Report().Memory.Mechanism; got != c.mechanism || (len(made) == 0) != (got == Watchdog) {
			t.Errorf("%+v: held by %s, in %q", c, got, made)
		}
	}
}
