package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/lazy"
)

// A Process is a live process of a pod.
type Process struct {
	Node int
	// PID is its number on the node, for test-cluster in-node.
	PID    int
	PodUID string
	Args   []string
}

var podInCgroup = lazy.Regexp(`/pod([0-9a-f-]+)/`)

// Processes returns what really runs in the pods of both nodes. It reads the nodes' /proc, and does not ask Kubernetes.
func (c *Cluster) Processes(t testing.TB) []Process {
	t.Helper()
	var all []Process
	for node := 1; node <= 2; node++ {
		found, err := c.processesOn(node)
		if err != nil && !errors.Is(err, errNodeKilled) {
			t.Fatal(err)
		}
		all = append(all, found...)
	}
	return all
}

func (c *Cluster) processesOn(node int) (all []Process, err error) {
	procDir, err := c.nodeProc(node)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(procDir)
	for _, entry := range entries {
		if p, ok := readProcess(procDir, entry.Name()); ok {
			p.Node = node
			all = append(all, p)
		}
	}
	return all, err
}

// readProcess reports false for a process that is in no pod, or that has ended.
func readProcess(procDir, name string) (Process, bool) {
	pid, err := strconv.Atoi(name)
	if err != nil {
		return Process{}, false
	}
	cgroups, _ := os.ReadFile(filepath.Join(procDir, name, "cgroup"))
	line, _ := os.ReadFile(filepath.Join(procDir, name, "cmdline"))
	pod := podInCgroup().FindSubmatch(cgroups)
	if pod == nil || len(line) == 0 {
		return Process{}, false
	}
	args := strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")
	return Process{PID: pid, PodUID: string(pod[1]), Args: args}, true
}

// errNodeKilled means that the script has seen a node's first process end, which the kernel lets happen only after all
// the others.
var errNodeKilled = errors.New("the node was killed")

// nodeProc returns the path of a node's own /proc.
func (c *Cluster) nodeProc(node int) (string, error) {
	control, err := c.controlProcess()
	if err != nil {
		return "", err
	}
	pid, err := os.ReadFile(fmt.Sprintf("%s/node%d/pid", c.Dir, node))
	if errors.Is(err, fs.ErrNotExist) {
		return "", errNodeKilled
	}
	return control + "/root/proc/" + strings.TrimSpace(string(pid)) + "/root/proc", err
}

// controlProcess returns the folder in /proc of the cluster's first process.
func (c *Cluster) controlProcess() (string, error) {
	pid, err := os.ReadFile(filepath.Join(c.Dir, "init.pid"))
	return "/proc/" + strings.TrimSpace(string(pid)), err
}

// Dial connects from the control plane's network, which reaches the API server and every pod. address has an IP.
func (c *Cluster) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	control, err := c.controlProcess()
	if err != nil {
		return nil, err
	}
	namespace, err := os.Open(control + "/ns/net")
	if err != nil {
		return nil, err
	}
	defer namespace.Close()
	var conn net.Conn
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // never unlocked, so the thread ends with the goroutine
		if err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err == nil {
			conn, err = new(net.Dialer).DialContext(ctx, network, address)
		}
	}()
	<-done
	return conn, err
}
