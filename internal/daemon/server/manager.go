package server

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/agent/tool"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
)

// A manager may have started at most this many agents that are live, and this many that have not been removed.
const maxLiveDelegates, maxDelegates = 16, 100

// manage serves the operator's methods to an agent, each as far as its policy grants it.
func (c caller) manage(h rpc.Handlers) {
	api.Granted.Handle(h, c.granted)
	api.Delegate.Handle(h, c.delegate)
	api.Status.Handle(h, c.reports)
	api.Read.Handle(h, func(ctx context.Context, t api.Target) (adapters.Screen, error) {
		return onReport(ctx, c, "read", &t, &t, c.read)
	})
	api.Wait.Handle(h, func(ctx context.Context, p api.WaitParams) (run.Status, error) {
		return onReport(ctx, c, "wait", &p, &p.Target, c.wait)
	})
	api.Receipts.Handle(h, func(ctx context.Context, t api.Target) (json.RawMessage, error) {
		return onReport(ctx, c, "receipts", &t, &t, c.receipts)
	})
	api.Stop.Handle(h, func(ctx context.Context, p api.StopParams) (run.Status, error) {
		p.Grace, p.Why = min(p.Grace, api.MaxRelayed), ""
		return onReport(ctx, c, "stop", &p, &p.Target, c.stop)
	})
	api.Send.Handle(h, func(ctx context.Context, p api.SendParams) (run.Result, error) {
		// The id tells the trace who sent it, and cannot stand in for one of the operator's.
		p.ID, p.Raw, p.Timeout = c.run.recipe.Name+":"+p.ID, false, min(p.Timeout, api.MaxRelayed)
		result, err := onReport(ctx, c, "send", &p, &p.Target, c.send)
		result.ID = strings.TrimPrefix(result.ID, c.run.recipe.Name+":")
		return result, err
	})
}

// onReport does something to one of the caller's reports. It fixes the target, which is
// part of the parameters, to the generation that it has checked.
func onReport[P, R any](ctx context.Context, c caller, tool string, params *P, target *api.Target, do func(context.Context, P) (R, error)) (result R, err error) {
	if err := c.may(tool); err != nil {
		return result, err
	}
	c.mu.Lock()
	t, err := c.report(*target)
	c.mu.Unlock()
	if err != nil {
		return result, err
	}
	target.Generation = t.dir.Generation()
	return do(ctx, *params)
}

func (c caller) may(tool string) error {
	if !slices.Contains(c.policy.Manage.Tools, tool) {
		return hint.With(fmt.Errorf("your policy does not grant %s", tool), "only the operator can add it to manage.tools")
	}
	return nil
}

// own is the caller's recipe, with the policy in force.
func (c caller) own() spec.Resolved {
	r := c.run.recipe
	r.Policy = c.policy
	return r
}

// report returns a run that the caller may manage. Of any other agent it does not tell whether it exists. mu is held.
func (c caller) report(target api.Target) (*tracked, error) {
	a := c.agents[target.Name]
	if a == nil || a.run == nil || !a.run.recipe.ReportsTo(c.run.recipe) {
		return nil, fmt.Errorf("no agent named %.60q reports to you", target.Name)
	}
	r := a.run.recipe
	r.Policy = a.run.facts.PolicyOr(r.Policy)
	if wider := resolve.ExceedsManager(r, c.own()); len(wider) > 0 {
		return nil, resolve.ErrBeyond(r.Name, wider)
	}
	return c.find(target)
}

func (c caller) reports(ctx context.Context, target api.Target) (api.Overview, error) {
	if target.Name != "" {
		return onReport(ctx, c, "status", &target, &target, c.status)
	}
	o := api.Overview{Agents: []run.Status{}}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.current() {
		if _, err := c.report(api.Target{Name: t.recipe.Name}); err == nil {
			o.Agents = append(o.Agents, t.status())
		}
	}
	return o, c.may("status")
}

func (c caller) receipts(_ context.Context, target api.Target) (json.RawMessage, error) {
	t, err := c.lookup(target)
	if err != nil {
		return nil, err
	}
	t.issueBoot()
	c.mu.Lock()
	st := t.status()
	c.mu.Unlock()
	e, err := receipt.Gather(t.dir, &st)
	if err != nil {
		return nil, err
	}
	return json.Marshal(e.Summary())
}

func (c caller) granted(context.Context, rpc.None) (g api.Grant, err error) {
	if g.Tools = c.policy.Manage.Tools; c.may("spawn") == nil {
		all, _ := tool.Load(c.dir) // the operator is told, by belay tool list
		g.Recipes = slices.DeleteFunc(all, func(t spec.Tool) bool { return t.Dir != c.run.recipe.View.Dir })
	}
	return g, nil
}

// delegate starts an agent that cannot outlive the caller's run. It is no operator's
// start: it answers no stop from the hub, and renews no budget of the name's.
func (c caller) delegate(ctx context.Context, p api.DelegateParams) (run.Status, error) {
	if err := c.may("spawn"); err != nil {
		return run.Status{}, err
	}
	secrets, err := runlog.LoadSecrets(c.run.dir.Agent())
	if err != nil {
		return run.Status{}, err
	}
	o := order{secrets: &secrets, created: run.Created{Request: c.run.recipe.Name + ":" + p.Request, Tether: c.facts(c.run).Keeper}}
	if o.recipe, secrets, err = resolve.Delegate(c.own(), p.Order, secrets, c.dir); err != nil {
		return run.Status{}, err
	}
	known, err := c.remembers(ctx, o.recipe.Name)
	if err != nil {
		return run.Status{}, err
	}
	c.run.delegating.Lock()
	t, err := c.next(o.recipe.Name, o.created.Request, func(last *tracked) (order, error) {
		if last != nil {
			o.created.Tokens = last.facts.Tokens
		}
		return o, c.room(o.recipe.Name, last, known)
	})
	if c.run.delegating.Unlock(); err != nil {
		return run.Status{}, err
	}
	return c.awaitBoot(ctx, t, false)
}

// room refuses the caller a name that is not its to use, and more agents than it may have.
// known means that there is memory for that name. mu is held.
func (c caller) room(name string, last *tracked, known bool) error {
	mine := slices.DeleteFunc(c.current(), func(t *tracked) bool { return t.recipe.Origin.Manager != c.run.recipe.Name })
	all := len(mine)
	switch {
	case last == nil && known, last != nil && (!last.settled || !slices.Contains(mine, last)):
		return hint.With(fmt.Errorf("the name %s is taken", name), "choose another")
	case last != nil && last.status().StoppedBy() != "":
		return fmt.Errorf("the hub has stopped %s, and only the operator can bring it back", name)
	case last == nil && all >= maxDelegates:
		return hint.With(fmt.Errorf("you have started %d agents, which is the limit", all), "use the name of one that has ended")
	case len(slices.DeleteFunc(mine, func(t *tracked) bool { return t.settled && t.status().RestartAt.IsZero() })) >= maxLiveDelegates:
		return hint.With(fmt.Errorf("%d agents of yours are live, which is the limit", maxLiveDelegates), "stop one first")
	}
	return nil
}
