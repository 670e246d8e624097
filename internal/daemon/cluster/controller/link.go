package controller

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/cluster/podlink"
	"github.com/belay/belay/internal/daemon/cluster/transfer"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/internal/store/statedir"
)

const (
	// joinTimeout is how long a caller with a ticket may stay without being its run's holder.
	joinTimeout = 10 * time.Second
	// holderRoom bounds the bytes in a holder's unanswered calls, and callerRoom those of any other caller.
	holderRoom = 64 << 20
	callerRoom = 1 << 20
)

func (c *controller) acceptPods(ctx context.Context) {
	context.AfterFunc(ctx, func() { _ = c.Listener.Close() })
	for {
		raw, err := c.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			slog.Error("cannot accept a pod's connection", "err", err)
			wait.Sleep(ctx, 100*time.Millisecond)
			continue
		}
		c.Life.Go(func() { c.serveLink(ctx, raw) })
	}
}

// A link serves one connection of a pod. The ticket has fixed which run all of its calls are about.
type link struct {
	// pod is nil if the run is over.
	pod    *pod
	holder string
	spool  *transfer.Spool
	conn   wait.Value[*rpc.Conn]
	// joined means that the caller is the run's holder.
	joined atomic.Bool
}

func (c *controller) serveLink(ctx context.Context, raw net.Conn) {
	defer raw.Close()
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	caller, err := c.keys.Accept(raw)
	if err != nil {
		return
	}
	l := &link{pod: c.pod(caller.Pod), holder: caller.Holder}
	h := rpc.Handlers{}
	if l.pod != nil {
		h = c.AgentCalls(l.pod.run)
		l.spool = transfer.NewSpool(c.Dir.Cluster(), h)
		defer l.spool.Close()
		l.addHandlers(h)
		h.Guard(l.checkJoined)
	}
	podlink.Renew.Handle(h, l.renew)
	conn := rpc.NewBoundedConn(caller, h, l.room)
	l.conn.Set(conn)
	defer time.AfterFunc(joinTimeout, func() {
		if !l.joined.Load() {
			conn.Close()
		}
	}).Stop()
	<-conn.Done()
	if l.pod != nil {
		l.pod.run.Leave(conn)
	}
}

func (l *link) room() int64 {
	if l.joined.Load() {
		return holderRoom
	}
	return callerRoom
}

func (l *link) checkJoined() error {
	if !l.joined.Load() || l.pod.isOver() {
		return podlink.ErrRefused.Errorf("the caller does not hold a run")
	}
	return nil
}

func (l *link) renew(ctx context.Context, _ rpc.None) (time.Duration, error) {
	if l.pod == nil {
		return 0, errOver
	}
	conn, err := l.conn.Until(ctx, func(c *rpc.Conn) bool { return c != nil })
	if err != nil {
		return 0, err
	}
	lease, joined, err := l.pod.renew(l.holder, conn)
	l.joined.Store(joined)
	return lease, err
}

func (l *link) addHandlers(h rpc.Handlers) {
	p := l.pod
	podlink.TakeOrder.Handle(h, l.order)
	podlink.GetProject.Handle(h, l.project)
	podlink.GetKept.Handle(h, l.kept)
	podlink.Append.Handle(h, p.append)
	podlink.Store.Handle(h, l.store)
	podlink.PutWork.Handle(h, l.putWork)
	podlink.CallHub.Handle(h, p.callHub)
	podlink.Report.Handle(h, func(context.Context, rpc.None) (rpc.None, error) {
		return rpc.None{}, p.write(func() error {
			f, err := p.copy.checkedFacts()
			if err == nil {
				p.run.Learn(f)
			}
			return err
		})
	})
	podlink.Show.Handle(h, func(_ context.Context, sight api.ScreenUpdate) (rpc.None, error) {
		p.run.See(sight)
		return rpc.None{}, nil
	})
	podlink.Finish.Handle(h, func(_ context.Context, f podlink.Farewell) (rpc.None, error) {
		p.run.See(f.Last)
		p.mu.Lock()
		p.farewell = &f
		p.grant.Revoke()
		p.mu.Unlock()
		wait.Nudge(p.changed)
		return rpc.None{}, nil
	})
}

func (l *link) order(context.Context, rpc.None) (o podlink.Order, err error) {
	p := l.pod
	p.mu.Lock()
	o.PlacedRun = p.placed.PlacedRun
	p.mu.Unlock()
	if o.Recipe.Clone != nil {
		if o.Shallow, err = p.c.projects.shallow(o.Recipe.Pod.Project); err != nil {
			return podlink.Order{}, err
		}
	}
	o.Identity = map[string][]byte{}
	for _, name := range []string{olimpyx.ConfigFile, olimpyx.CredentialFile} {
		o.Identity[name], err = os.ReadFile(filepath.Join(p.run.Dir.Agent().Identity(), name))
		if err != nil {
			return podlink.Order{}, err
		}
	}
	return o, nil
}

var errNoClone = errors.New("the agent has no clone")

func (l *link) project(ctx context.Context, _ rpc.None) (api.FileID, error) {
	p := l.pod
	recipe := p.recipe()
	if recipe.Clone == nil {
		return "", errNoClone
	}
	tips := slices.Concat([]string{recipe.Clone.Commit}, recipe.Clone.From, p.c.projects.lent(recipe))
	path, err := p.c.projects.sharedPack(ctx, recipe.Pod.Project, tips)
	if err != nil {
		return "", err
	}
	return l.spool.OfferFile(path)
}

func keptPath(dir statedir.Run) string { return filepath.Join(string(dir), podlink.KeptFile) }

func keptBy(dir statedir.Run) bool { return fspath.Exists(keptPath(dir)) }

func (l *link) kept(context.Context, rpc.None) (api.FileID, error) {
	dir := l.pod.run.Dir
	for generation := dir.Generation() - 1; generation > 0; generation-- {
		if earlier := dir.Agent().Run(generation); keptBy(earlier) {
			return l.spool.OfferFile(keptPath(earlier))
		}
	}
	return "", nil
}
