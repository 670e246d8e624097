package supervisor

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"time"

	clusterclient "github.com/belay/belay/internal/daemon/cluster/client"
	"github.com/belay/belay/internal/daemon/local"
	"github.com/belay/belay/internal/daemon/remote"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/store/statedir"
)

// Options configure a Client. With the zero value, it uses the same state directory as the belay command.
type Options struct {
	// StateDir is by default $BELAY_STATE, or else belay under $XDG_STATE_HOME.
	StateDir string
	// Executable is the belay to start a supervisor from. By default it is the one on PATH.
	Executable string
	// Host is an ssh destination, whose own belay and state directory are then used. "" and "local" mean this
	// machine. Paths and variables are those of the host, except for variables that a Spec's Env names and
	// that are set here. Run and NewExport are refused on another host.
	//
	// Host may also be a cluster, as k8s://[CONTEXT/]NAMESPACE. Paths, variables and repositories are then those of
	// this machine, and each agent runs in a pod.
	Host string
	// Batch keeps ssh from asking for a password or about a host key.
	Batch bool
}

// A Client commands the supervisor of one state directory, and is safe for concurrent use. It connects at its
// first call, and starts a supervisor if none is running. If the supervisor dies during a call that is safe to
// repeat, the Client repeats the call with the next one.
type Client struct {
	service service.Service
	host    string
	dir     statedir.Dir
	// options are those that On makes other Clients from.
	options Options
	// others holds the *Client that On has made for each host.
	others sync.Map
}

// NewClient returns a Client. It creates no file and starts no process.
func NewClient(o Options) (*Client, error) {
	if isOtherHost(o.Host) {
		return newRemoteClient(o)
	}
	dir, err := chooseStateDir(o.StateDir)
	return &Client{service: local.New(dir, o.Executable), dir: dir, options: o}, err
}

func isOtherHost(name string) bool { return name != "" && name != remote.Local }

// newRemoteClient gives the Client no state directory, so that no local file can be mistaken for one on the host.
func newRemoteClient(o Options) (*Client, error) {
	t := remote.For(o.Host, o.Batch)
	c := &Client{service: remote.New(t), host: t.String(), dir: os.DevNull, options: o}
	if cluster, ok := t.(remote.Cluster); ok && cluster.Pod == "" {
		dir, err := chooseStateDir(o.StateDir)
		if err != nil {
			return c, err
		}
		c.service = clusterclient.New(cluster, dir, o.Executable)
	}
	return c, remote.Check(o.Host)
}

func chooseStateDir(given string) (statedir.Dir, error) {
	if given == "" {
		return statedir.Default()
	}
	path, err := filepath.Abs(given)
	return statedir.Dir(path), err
}

// Host returns the Client's ssh destination or cluster, or "" for this machine.
func (c *Client) Host() string { return c.host }

// On returns the Client for another host. It is closed with c, and its ssh asks no questions.
// For "" and "local", On returns c itself.
func (c *Client) On(host string) *Client {
	if !isOtherHost(host) {
		return c
	}
	o := c.options
	o.Host, o.Batch = host, true
	fresh, _ := newRemoteClient(o) // its calls fail with the same cause
	other, _ := c.others.LoadOrStore(host, fresh)
	return other.(*Client)
}

// Close disconnects. If that leaves the supervisor with no reason to stay, Close waits for it to exit.
func (c *Client) Close() error {
	for _, other := range c.others.Range {
		_ = other.(*Client).Close()
	}
	return c.service.Close()
}

// AwaitSupervisor returns once a supervisor answers. It starts none.
func (c *Client) AwaitSupervisor(ctx context.Context) error {
	return c.service.AwaitSupervisor(ctx)
}

// GiveUpAfter is for a caller that has a time limit, but must still stop agents and gather evidence after it.
// Once the limit has passed, a supervisor that stops answering makes every call fail with ErrSilent, for good.
// Call stop to end the watch.
func (c *Client) GiveUpAfter(limit time.Duration) (stop func()) {
	return c.service.GiveUpAfter(limit)
}

// Shutdown stops every run, and returns the runs once belay's own processes have exited too.
func (c *Client) Shutdown(ctx context.Context, grace time.Duration) (Overview, error) {
	return c.service.Shutdown(ctx, grace)
}
