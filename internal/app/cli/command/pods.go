package command

import (
	"context"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/cluster/client"
	"github.com/belay/belay/internal/daemon/remote"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/supervisor"
)

// troubleInterval is how often a command that waits for pods asks what holds them up.
const troubleInterval = 3 * time.Second

// PodTemplateFlag adds --pod-template.
func PodTemplateFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "pod-template", "", "in a cluster, give the pod the template in this `file`")
	MarkFlag(cmd, "pod-template", NotEmpty)
}

// HostOfRun returns the host on which a live run's sandbox is: that of the client, or in a cluster the run's pod.
func HostOfRun(ctx context.Context, c *supervisor.Client, t supervisor.Target) (string, error) {
	cluster, notCluster := remote.ParseCluster(c.Host())
	if notCluster != nil || cluster.Pod != "" {
		return c.Host(), nil //nolint:nilerr // the host is no cluster
	}
	if err := spec.CheckName(t.Name); err != nil {
		return "", err
	}
	now, err := c.Status(ctx, t)
	if err != nil {
		return "", err
	}
	pod, err := client.PodHost(cluster, now.Agents[0])
	return pod.String(), err
}

// SayingLeftOut returns a context whose launches in a cluster say what their pods do not get.
func SayingLeftOut(ctx context.Context) context.Context {
	return client.WithNotices(ctx, func(line string) { render.Say("%s", line) })
}

// SayPodTrouble says what keeps the pods of some agents from starting, until they have or stop is called.
// A pod may wait for a node for any length of time.
func SayPodTrouble(ctx context.Context, c *supervisor.Client, names ...string) (stop func()) {
	if !remote.IsCluster(c.Host()) {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var watchers sync.WaitGroup
	for _, name := range names {
		watchers.Go(func() { sayTroubleOf(ctx, c, name) })
	}
	return func() {
		cancel()
		watchers.Wait()
	}
}

func sayTroubleOf(ctx context.Context, c *supervisor.Client, name string) {
	var said string
	for wait.Sleep(ctx, troubleInterval); ctx.Err() == nil; wait.Sleep(ctx, troubleInterval) {
		now, err := c.Status(ctx, supervisor.Target{Name: name})
		if err != nil { // it has no run yet
			continue
		}
		st := now.Agents[0]
		if st.State.Booted() {
			return
		}
		if st.State == lifecycle.Starting && st.PodTrouble != "" && st.PodTrouble != said {
			said = st.PodTrouble
			render.Say("%s is waiting: %s", name, scrub.Line(said, 400))
		}
	}
}
