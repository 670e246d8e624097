package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// Image has belay, fakeagent, git, bash, busybox and, if $BELAY_TEST_CLIS has it, claude.
// Its tag is this process's own, since tests of other trees may share the cluster.
var Image = "localhost/belay:" + strconv.Itoa(os.Getpid())

const (
	// ImageWithoutBelay has the same but for belay and fakeagent.
	ImageWithoutBelay = "localhost/base:1"
	// MockModel is where pods find the mock model.
	MockModel = "http://10.77.0.1:8099"

	toolsVariable = "BELAY_TEST_CLUSTER"
	dirVariable   = "BELAY_TEST_CLUSTER_DIR"
	defaultDir    = "/var/tmp/belay-test-cluster"
)

// A Cluster is the running test cluster.
type Cluster struct {
	// Dir holds its state and logs. mock.log there has a line for each call of the mock model.
	Dir string
	// Belay is the program that is also in Image.
	Belay string

	script, binaries string
	// started is false for a cluster that was running before.
	started bool
}

var shared struct {
	once sync.Once
	Cluster
	err error
}

// Main runs a package's tests, and ends the cluster if they started it.
func Main(m *testing.M) {
	code := m.Run()
	if err := shared.stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// Get returns the cluster, with this tree's belay in Image.
func Get(t testing.TB) *Cluster {
	t.Helper()
	if os.Getenv(toolsVariable) == "" {
		t.Skipf("needs $%s", toolsVariable)
	}
	shared.once.Do(func() { shared.err = shared.start() })
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return &shared.Cluster
}

func (c *Cluster) start() error {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return fmt.Errorf("cannot find the module: %w", err)
	}
	if c.binaries, err = os.MkdirTemp("", "belay-cluster-bin-"); err != nil {
		return err
	}
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", c.binaries+"/",
		"./cmd/belay", "./internal/testing/fakeagent")
	build.Dir = strings.TrimSpace(string(root))
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build belay: %w\n%s", err, out)
	}
	c.Belay = filepath.Join(c.binaries, "belay")
	c.script = filepath.Join(build.Dir, "internal/testing/cluster/scripts/test-cluster")
	c.Dir = cmp.Or(os.Getenv(dirVariable), defaultDir)
	if _, err := os.Stat(c.Dir); err != nil {
		c.started = true
		if _, err := c.run("up", strconv.Itoa(os.Getpid())); err != nil {
			return err
		}
	}
	_, err = c.run("image", c.Belay, filepath.Join(c.binaries, "fakeagent"))
	return err
}

func (c *Cluster) stop() error {
	var err error
	if c.started {
		_, err = c.run("down")
	}
	return errors.Join(err, os.RemoveAll(c.binaries))
}

func (c *Cluster) run(args ...string) (string, error) {
	cmd := exec.Command(c.script, args...)
	cmd.Env = append(os.Environ(), "TAG="+strconv.Itoa(os.Getpid()))
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("test-cluster %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

// Do runs a command of scripts/test-cluster, and returns its output.
func (c *Cluster) Do(t testing.TB, args ...string) string {
	t.Helper()
	out, err := c.run(args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// KillNode ends every process of node 1 or 2 at once, as a power cut does. restore starts the node again.
func (c *Cluster) KillNode(t testing.TB, node int) (restore func()) {
	return c.fault(t, "kill-node", "start-node", strconv.Itoa(node))
}

// CutNode drops every packet to and from a node, whose processes run on. restore joins it again.
func (c *Cluster) CutNode(t testing.TB, node int) (restore func()) {
	return c.fault(t, "cut-node", "join-node", strconv.Itoa(node))
}

// StopAPI kills the API server. restore starts it again, and waits until it is ready.
func (c *Cluster) StopAPI(t testing.TB) (restore func()) { return c.fault(t, "stop-api", "start-api") }

// fault runs a command, and returns the function that undoes it. That also runs at the test's end, if it has not.
func (c *Cluster) fault(t testing.TB, do, undo string, args ...string) (restore func()) {
	t.Helper()
	c.Do(t, append([]string{do}, args...)...)
	restore = sync.OnceFunc(func() {
		if _, err := c.run(append([]string{undo}, args...)...); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(restore)
	return restore
}
