package holder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/cluster/podlink"
	"github.com/belay/belay/internal/daemon/cluster/podspec"
	"github.com/belay/belay/internal/daemon/cluster/transfer"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
)

// launch fetches what the run needs, and hands it to the pod's supervisor. The pod has its lease.
func (h *holder) launch(ctx context.Context, serving <-chan error) (*runs.Run, error) {
	var order podlink.Order
	err := h.link.Do(ctx, func(conn *rpc.Conn) (err error) {
		order, err = podlink.TakeOrder.Call(ctx, conn, rpc.None{})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot get the pod's order: %w", err)
	}
	var dir string
	err = h.link.Do(ctx, func(conn *rpc.Conn) (err error) {
		dir, err = makeProject(ctx, conn, order)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot bring the project into the pod: %w", err)
	}
	// The supervisor would remove the folder of an agent that has no run yet.
	if err := <-serving; err != nil {
		return nil, err
	}
	agent := h.state.Agent(order.Recipe.Name)
	if err := h.link.Do(ctx, func(conn *rpc.Conn) error { return furnish(ctx, conn, agent, order) }); err != nil {
		return nil, fmt.Errorf("cannot bring the agent's earlier files into the pod: %w", err)
	}
	if !fspath.Exists(agent.Home()) {
		order.First.Resume = ""
	}
	placed := order.PlacedRun
	var secrets spec.Secrets
	placed.Recipe, secrets, err = h.resolve(order.Recipe, dir)
	if err := errors.Join(err, ctx.Err()); err != nil {
		return nil, err
	}
	return h.parts.Runner.LaunchPlaced(placed, secrets)
}

// furnish gives the agent's folder its identity, and what its last run has kept for it.
func furnish(ctx context.Context, conn *rpc.Conn, agent statedir.Agent, order podlink.Order) error {
	if err := os.MkdirAll(agent.Identity(), 0o700); err != nil {
		return err
	}
	if order.First.Generation > 1 {
		kept, err := podlink.GetKept.Call(ctx, conn, rpc.None{})
		if err == nil && kept != "" {
			err = transfer.Extract(transfer.Download(ctx, conn, kept), string(agent), 2*maxKept)
		}
		if err != nil {
			return err
		}
	}
	for name, content := range order.Identity {
		if err := atomicfile.Write(filepath.Join(agent.Identity(), filepath.Base(name)), content); err != nil {
			return err
		}
	}
	return nil
}

// resolve works out the launch settings as a command in this pod would, if its shell had the pod's keys.
// The operator has consented to the request on the machine that has its files.
func (h *holder) resolve(ordered spec.Resolved, dir string) (spec.Resolved, spec.Secrets, error) {
	request := ordered.Pod.Request
	request.Dir = dir
	request.Policy, request.RulesText, request.Rules = "", "", &ordered.Policy
	request.Prompt = ordered.Prompt
	request.Substrate = ordered.Substrate.Name
	request.Restart = string(lifecycle.Never) // a successor gets another pod
	request.Clone, request.Base = ordered.Clone != nil, ""
	request.Files = nil
	forget, err := exportKeys(podspec.SharedDir, podspec.KeysDir)
	defer forget()
	if err != nil {
		return spec.Resolved{}, spec.Secrets{}, fmt.Errorf("cannot read the pod's keys: %w", err)
	}
	captured, secrets, err := resolve.InPod(resolve.Spec(request), h.state, *ordered.Pod)
	if err != nil {
		return spec.Resolved{}, spec.Secrets{}, err
	}
	settings := captured.Resolved
	for _, private := range []string{podspec.TicketDir, podspec.KeysDir, podspec.SharedDir} {
		if private = fspath.Real(private); exposes(settings.View, private) {
			err := fmt.Errorf("cannot let %s see %s: it holds the pod's keys", settings.Name, private)
			return spec.Resolved{}, spec.Secrets{}, hint.With(err, "name a narrower path in its policy")
		}
	}
	if ordered.Clone != nil {
		settings.Clone.Commit, settings.Clone.From = ordered.Clone.Commit, ordered.Clone.From
	}
	return settings, secrets, nil
}

// exposes reports whether a view has a folder or a part of it. Hiding does not count, since not every level can do it.
func exposes(v spec.View, dir string) bool {
	for _, path := range append(v.MayWrite(), v.Read...) {
		if fspath.Within(path, dir) || fspath.Within(dir, path) {
			return true
		}
	}
	return false
}

// exportKeys sets a variable for each file in the folders of Secrets. A later folder wins. The caller must call forget
// before it starts any process.
func exportKeys(dirs ...string) (forget func(), err error) {
	before := os.Environ()
	forget = func() {
		os.Clearenv()
		for _, entry := range before {
			name, value, _ := strings.Cut(entry, "=")
			_ = os.Setenv(name, value) // it was valid before
		}
	}
	for _, dir := range dirs {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return forget, err
		}
		for _, e := range entries {
			if strings.HasPrefix(e.Name(), ".") { // the kubelet's own
				continue
			}
			value, err := os.ReadFile(filepath.Join(dir, e.Name()))
			if dir == podspec.SharedDir { // made by hand, perhaps from a file with a final newline
				value = []byte(strings.TrimRight(string(value), "\r\n"))
			}
			if err := errors.Join(err, os.Setenv(e.Name(), string(value))); err != nil {
				return forget, fmt.Errorf("%s: %w", e.Name(), err)
			}
		}
	}
	return forget, nil
}
