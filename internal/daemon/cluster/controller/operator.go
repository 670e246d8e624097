package controller

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/cluster/podlink"
	"github.com/belay/belay/internal/daemon/cluster/transfer"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

// diffTimeout is how long a pod gets to compare its files.
const diffTimeout = time.Minute

// An operator serves the calls of one client that only a controller has.
type operator struct {
	c     *controller
	spool *transfer.Spool
}

// AddHandlers implements server.Controller.
func (c *controller) AddHandlers(h rpc.Handlers) (closed func()) {
	o := operator{c: c, spool: transfer.NewSpool(c.Dir.Cluster(), h)}
	api.ClusterInfo.Handle(h, o.info)
	api.PutKeys.Handle(h, c.secrets.put)
	api.ProjectCommits.Handle(h, c.projects.sent)
	api.PutProject.Handle(h, o.putProject)
	api.PreparePod.Handle(h, c.prepare)
	api.PodSettings.Handle(h, o.settings)
	api.RenewTether.Handle(h, c.renewTether)
	api.PackProject.Handle(h, o.packProject)
	api.PackRuns.Handle(h, o.packRuns)
	api.PodDiff.Handle(h, o.diff)
	api.NameKeys.Handle(h, c.secrets.name)
	c.addLandingHandlers(h)
	return o.spool.Close
}

func (o operator) info(context.Context, rpc.None) (api.Cluster, error) {
	c := o.c
	return api.Cluster{
		Namespace: c.Cluster.Namespace, Lease: c.Cluster.Lease, PublicKey: c.publicKey,
		APICalls: c.API.Calls(), APIError: c.apiError.Get(),
	}, nil
}

func (o operator) putProject(ctx context.Context, p api.ProjectPack) (rpc.None, error) {
	return rpc.None{}, o.spool.Take(p.Pack, func(pack *io.SectionReader) error {
		return o.c.projects.add(ctx, p, pack)
	})
}

func (o operator) settings(_ context.Context, t api.Target) (spec.Resolved, error) {
	r, err := o.c.Runs.Find(t)
	if err != nil {
		return spec.Resolved{}, err
	}
	return r.Recipe, nil
}

func (o operator) packProject(ctx context.Context, r api.PackRequest) (api.FileID, error) {
	return o.spool.Offer(func(w io.Writer) error {
		return o.c.projects.pack(ctx, w, r.Project, []string{r.Commit}, r.Have)
	})
}

func (o operator) packRuns(_ context.Context, name string) (api.FileID, error) {
	r, err := o.c.Runs.Find(api.Target{Name: name})
	if err != nil {
		return "", err
	}
	o.c.Receipts.IssueBoot(r.Dir)
	folder := "agents/" + name + "/runs/"
	keep := func(path string) bool {
		inside := strings.HasPrefix(path, folder) && !strings.HasSuffix(path, "/"+podlink.KeptFile)
		return inside || path == "agents/"+name+"/"+filepath.Base(r.Dir.Agent().Verdicts()) ||
			strings.HasPrefix(folder, path+"/")
	}
	return o.spool.Offer(func(w io.Writer) error { return transfer.Archive(w, string(o.c.Dir), transfer.MaxFile, keep) })
}

func (o operator) diff(ctx context.Context, q api.DiffRequest) (run.Diff, error) {
	r, err := o.c.Runs.Find(q.Target)
	if err != nil {
		return run.Diff{}, err
	}
	if state := r.State(); state.Keeper == nil || state.Pod.Silent {
		return run.Diff{}, fmt.Errorf("the pod of %s does not answer", q.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, diffTimeout)
	defer cancel()
	d, err := runs.AskKeeper(ctx, r, api.PodDiff, func() api.DiffRequest { return q })
	return d, r.Explain(err)
}
