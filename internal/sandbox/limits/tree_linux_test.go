package limits

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/testing/testenv"
)

// The test binary doubles as an init, and as what an agent might run.
func TestMain(m *testing.M) {
	var n int
	role, count, _ := strings.Cut(os.Getenv("LIMITS_ROLE"), ":")
	_, _ = fmt.Sscan(count, &n)
	switch role {
	case "":
		os.Exit(m.Run())
	case "init":
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			cmd := exec.Command("/bin/sh", "-c", lines.Text(), os.Args[0])
			cmd.Stdout = os.Stdout
			if cmd.Start() == nil {
				go func() { _ = cmd.Wait() }()
			}
		}
		return
	case "hog":
		pages, _ := syscall.Mmap(-1, 0, n<<20, syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
		for i := 0; i < len(pages); i += 4096 {
			pages[i] = 1
		}
	case "threads":
		for range n {
			go func() { runtime.LockOSThread(); time.Sleep(time.Hour) }()
		}
	}
	fmt.Println("ready")
	time.Sleep(5 * time.Minute)
}

func hog(megabytes int) string { return fmt.Sprintf(`LIMITS_ROLE=hog:%d exec "$0"`, megabytes) }

// sleepers makes a tree of exactly n processes.
func sleepers(n int) string {
	return strings.Repeat("sleep 300 & ", n-1) + "echo ready; exec sleep 300"
}

// tree is an init that runs each script that it is given.
type tree struct {
	*testing.T
	init    proc.ID
	scripts io.Writer
	output  *os.File
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTree(t *testing.T) *tree {
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), "LIMITS_ROLE=init", "GOMAXPROCS=1"), &syscall.SysProcAttr{Setpgid: true}
	scripts, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	init, err := proc.Find(cmd.Process.Pid)
	must(t, err)
	tr := &tree{t, init, scripts, output.(*os.File)}
	tr.run("echo ready")
	testenv.Eventually(t, "init to be alone", func() bool { n, _ := countTasks(init); return n == 0 })
	return tr
}

func (tr *tree) start(script string) {
	_, err := fmt.Fprintln(tr.scripts, script)
	must(tr, err)
}

// run waits for the script to say "ready".
func (tr *tree) run(script string) {
	tr.Helper()
	tr.start(script)
	must(tr, tr.output.SetReadDeadline(time.Now().Add(testenv.Patience)))
	_, err := io.ReadFull(tr.output, make([]byte, len("ready\n")))
	must(tr, err)
}

// guard limits the tree by one mechanism, or skips the test. No host has both
// kinds of cgroup, so CI cannot demand either.
func (tr *tree) guard(mechanism string, l Limits) *Guard {
	own := ownCgroups
	if mechanism == Watchdog {
		own = func() (_, _ cgroup) { return }
	}
	g, err := apply("test/1", tr.init, l, own)
	must(tr, err)
	tr.Cleanup(func() { must(tr, g.Close()) })
	if mechanism != Watchdog && (g.memory.mechanism != mechanism || g.pids.mechanism != mechanism) {
		tr.Skipf("needs a writable %s with the memory and pids controllers", mechanism)
	}
	return g
}

func (tr *tree) within(g *Guard) {
	tr.Helper()
	if cause := g.Check(); cause != "" {
		tr.Fatalf("within its limits, but: %s", cause)
	}
}

func (tr *tree) exceeds(g *Guard, want string) {
	tr.Helper()
	select {
	case cause := <-g.Exceeded():
		if !strings.Contains(cause, want) || g.Check() != cause {
			tr.Errorf("got %q and then %q, want %q in both", cause, g.Check(), want)
		}
	case <-time.After(testenv.Patience):
		tr.Fatalf("never heard of %q", want)
	}
}
