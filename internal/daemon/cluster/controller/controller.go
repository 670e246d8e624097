package controller

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/cluster/kubeapi"
	"github.com/belay/belay/internal/daemon/cluster/podlink"
	"github.com/belay/belay/internal/daemon/cluster/podspec"
	"github.com/belay/belay/internal/daemon/server"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/sign"
	"github.com/belay/belay/internal/store/statedir"
)

// maxAPICalls is how many requests to Kubernetes are under way at once.
const maxAPICalls = 16

// Kubernetes is what the controller needs of the API. A *kubeapi.Client has it.
type Kubernetes interface {
	CreatePod(context.Context, kubeapi.Pod) (kubeapi.Pod, error)
	DeletePod(ctx context.Context, name, uid string) error
	CreateSecret(context.Context, kubeapi.Secret) error
	DeleteSecret(ctx context.Context, name string) error
	WatchPods(ctx context.Context, selector string, h kubeapi.PodHandler)
	Calls() int64
}

// Config is what a controller works with.
type Config struct {
	Dir     statedir.Dir
	Cluster podspec.Config
	API     Kubernetes
	// Listener takes the pods' connections. Address returns where they reach it, even after a restart.
	Listener net.Listener
	Address  func(context.Context) (string, error)
}

type controller struct {
	Config
	server.Parts

	keys      *podlink.Keys
	publicKey evidence.PublicKey
	// substrate describes the terminal back end that every pod uses.
	substrate adapters.Info
	projects  *projects
	secrets   *keySecrets
	tethers   tethers
	apiCalls  *semaphore.Weighted
	// apiError says why the pods cannot be watched at present.
	apiError wait.Value[string]
	// started is when this controller took over, and proved when it last began a write that reached its volume.
	started time.Time
	proved  wait.Value[time.Time]

	mu sync.Mutex
	// pods holds, by name, each pod whose run is not over, or that has yet to be removed.
	pods map[string]*pod
	// strays holds the names of the pods with no run that are being removed.
	strays map[string]bool
}

// ServeInCluster is Serve for the controller's own pod.
func ServeInCluster(ctx context.Context) error {
	cluster, err := podspec.LoadConfig()
	if err != nil {
		return err
	}
	client, err := kubeapi.InCluster()
	if err != nil {
		return err
	}
	defer client.Close()
	port := strconv.Itoa(podspec.ControllerPort)
	listener, err := net.Listen("tcp", ":"+port)
	if err != nil {
		return err
	}
	var known wait.Value[string]
	address := func(ctx context.Context) (string, error) {
		if known.Get() == "" {
			ip, err := client.ServiceIP(ctx, podspec.ControllerName)
			if err != nil {
				return "", err
			}
			known.Set(net.JoinHostPort(ip, port))
		}
		return known.Get(), nil
	}
	return Serve(ctx, Config{Dir: podspec.StateDir, Cluster: cluster, API: client, Listener: listener, Address: address})
}

// Serve is a controller until ctx ends, which leaves the agents running for as long as their leases last.
// It needs no answer from Kubernetes in order to renew them.
func Serve(ctx context.Context, config Config) error {
	defer config.Listener.Close()
	c := &controller{
		Config: config, apiCalls: semaphore.NewWeighted(maxAPICalls), pods: map[string]*pod{}, strays: map[string]bool{},
	}
	if err := c.Dir.Make(); err != nil {
		return err
	}
	if err := os.MkdirAll(c.Dir.Cluster(), 0o700); err != nil {
		return err
	}
	role := server.Role{Controller: c, Assembled: c.assemble, Serving: c.serve}
	if err := role.Serve(ctx, string(c.Dir), false); err != nil {
		return err
	}
	if c.Life == nil {
		return fmt.Errorf("cannot be the controller of %s: it has one", c.Dir)
	}
	return nil
}

// assemble runs with the state directory's lock held, so this is the only controller from here on.
func (c *controller) assemble(parts server.Parts) (err error) {
	c.Parts = parts
	c.started = time.Now()
	if err := c.proveVolume(); err != nil {
		return fmt.Errorf("%w: %w", errNoVolume, err)
	}
	c.Life.Go(func() { c.keepProvingVolume(c.Life.Context()) })
	c.keys, err = podlink.LoadKeys(filepath.Join(c.Dir.Cluster(), "link.key"))
	if err != nil {
		return err
	}
	signing, err := sign.Choose("", c.Dir.SigningKey())
	if err != nil {
		return err
	}
	c.publicKey = signing.Public()
	c.projects = &projects{dir: filepath.Join(c.Dir.Cluster(), "projects"), store: git.Store(c.Dir.Repos())}
	c.secrets = &keySecrets{c: c, dir: filepath.Join(c.Dir.Cluster(), "keys")}
	c.substrate, err = c.Panes.Probe(c.Life.Context(), podSubstrate)
	return errors.Join(err, os.MkdirAll(c.secrets.dir, 0o700))
}

// serve starts once every run on disk is known, so that no pod is taken for a stray.
func (c *controller) serve() {
	ctx := c.Life.Context()
	c.Life.Go(func() { c.watch(ctx) })
	c.Life.Go(func() { c.tidy(ctx) })
	c.acceptPods(ctx)
}

func (c *controller) pod(name string) *pod {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pods[name]
}

// tidy deletes now and then what no agent needs any more.
func (c *controller) tidy(ctx context.Context) {
	for wait.Sleep(ctx, tidyInterval) {
		c.secrets.sweep(ctx, unusedFor)
		c.projects.sweepPacks(unusedFor)
		c.tethers.sweep(c.Cluster.Lease)
	}
}
