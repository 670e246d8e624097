package server

import (
	"cmp"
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
	"github.com/belay/belay/internal/daemon/lease"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/daemon/runner"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

// agentParts are all of the supervisor that an agent's call can reach.
type agentParts struct {
	dir     statedir.Dir
	runs    *runs.Registry
	runner  *runner.Runner
	signer  *receipt.Signer
	leases  *lease.Table
	queries queries
	input   input
	// server is for the queue, discarding and landing.
	server *server
}

// agentCaller serves one call of an agent. The agent is known by the run that its keeper was proved to keep,
// never by what it says. It may manage the agents that report to it, as far as its policy grants that.
type agentCaller struct {
	agentParts
	run    *runs.Run
	policy policies.Policy
}

func (a agentCaller) handlers() rpc.Handlers {
	h := rpc.Handlers{}
	api.Lock.Handle(h, a.lock)
	api.Granted.Handle(h, a.granted)
	api.Delegate.Handle(h, a.delegate)
	api.Status.Handle(h, a.status)
	api.Read.Handle(h, a.read)
	api.LatestAnswer.Handle(h, a.answer)
	api.Wait.Handle(h, a.wait)
	api.Receipts.Handle(h, a.receipts)
	api.Stop.Handle(h, a.stop)
	api.Send.Handle(h, a.send)
	a.addBacklogHandlers(h)
	qaDesk{dir: a.dir, runs: a.runs, caller: a.run}.addHandlers(h)
	return h
}

// checkGranted refuses a tool that the agent's policy does not list.
func (a agentCaller) checkGranted(tool string) error {
	if slices.Contains(a.policy.Manage.Tools, tool) {
		return nil
	}
	err := fmt.Errorf("your policy does not grant %s", tool)
	return hint.With(err, "only the operator can add it to manage.tools")
}

// checkManages refuses a run that the agent may not manage. The error does not tell whether that run exists.
func (a agentCaller) checkManages(name string, r *runs.Run) error {
	if r == nil || !r.Recipe.ReportsTo(a.run.Recipe) {
		return fmt.Errorf("no agent named %.60q reports to you", name)
	}
	own := a.run.Recipe
	own.Policy = a.policy
	if wider := resolve.ExceedsManager(r.State().CurrentRecipe(), own); len(wider) > 0 {
		return resolve.ErrBeyond(r.Recipe.Name, wider)
	}
	return nil
}

// authorize lets the agent use a tool on a target. It fixes the target to the generation that it has checked.
func (a agentCaller) authorize(tool string, target *api.Target) error {
	if err := a.checkGranted(tool); err != nil {
		return err
	}
	r := a.runs.Current(target.Name)
	if err := a.checkManages(target.Name, r); err != nil {
		return err
	}
	if err := r.CheckGeneration(target.Generation); err != nil {
		return err
	}
	target.Generation = r.Dir.Generation()
	return nil
}

func (a agentCaller) lock(_ context.Context, r api.LeaseRequest) (api.LeaseAnswer, error) {
	f := a.run.Facts()
	return a.leases.Serve(api.Holder{Name: f.Name, RunID: f.RunID}, r)
}

func (a agentCaller) granted(context.Context, rpc.None) (api.Grant, error) {
	grant := api.Grant{Tools: a.policy.Manage.Tools}
	if a.checkGranted("spawn") == nil {
		all, _ := tool.Load(a.dir) // belay tool list tells the operator of an error
		grant.Recipes = slices.DeleteFunc(all, func(t spec.Tool) bool { return t.Dir != a.run.Recipe.View.Dir })
	}
	return grant, nil
}

func (a agentCaller) delegate(ctx context.Context, p api.DelegateParams) (run.Status, error) {
	if err := a.checkGranted("spawn"); err != nil {
		return run.Status{}, err
	}
	return a.runner.Delegate(ctx, a.run, a.policy, p)
}

func (a agentCaller) status(ctx context.Context, target api.Target) (api.Overview, error) {
	if target.Name != "" {
		if err := a.authorizeItem("status", &target); err != nil {
			return api.Overview{}, err
		}
		return a.queries.status(ctx, target)
	}
	if err := a.checkGranted("status"); err != nil {
		return api.Overview{}, err
	}
	overview := api.Overview{Agents: []run.Status{}}
	for _, state := range a.runs.States() {
		if state.Run.Recipe.Name != "" && a.checkManages(state.Run.Name(), state.Run) == nil {
			overview.Agents = append(overview.Agents, state.Status())
		}
	}
	return overview, nil
}

func (a agentCaller) read(ctx context.Context, target api.Target) (adapters.Screen, error) {
	if err := a.authorize("read", &target); err != nil {
		return adapters.Screen{}, err
	}
	return a.queries.read(ctx, target)
}

// answer needs the same grant as read, since it is what the screen has shown.
func (a agentCaller) answer(_ context.Context, target api.Target) (run.TurnResult, error) {
	if err := a.authorize("read", &target); err != nil {
		return run.TurnResult{}, err
	}
	results, err := runlog.Results(a.dir.Agent(target.Name).Run(target.Generation))
	r := results[len(results)-1]
	return run.TurnResult{Turn: r.Turn, Answer: r.Answer, AnswerInferred: r.AnswerInferred, AnswerCut: r.AnswerCut}, err
}

func (a agentCaller) wait(ctx context.Context, p api.WaitParams) (run.Status, error) {
	if err := a.checkGranted("wait"); err != nil {
		return run.Status{}, err
	}
	forRun := func(ctx context.Context, p api.WaitParams) (run.Status, error) {
		if err := a.authorize("wait", &p.Target); err != nil {
			return run.Status{}, err
		}
		return a.queries.wait(ctx, p)
	}
	if a.ownsItem(p.Name) {
		return a.server.items.wait(ctx, p, forRun)
	}
	return forRun(ctx, p)
}

func (a agentCaller) receipts(_ context.Context, target api.Target) (json.RawMessage, error) {
	if err := a.authorize("receipts", &target); err != nil {
		return nil, err
	}
	r, err := a.runs.Find(target)
	if err != nil {
		return nil, err
	}
	a.signer.IssueBoot(r.Dir)
	st := r.State().Status()
	evidence, err := receipt.Gather(r.Dir, &st)
	if err != nil {
		return nil, err
	}
	return json.Marshal(evidence.Summary())
}

func (a agentCaller) stop(ctx context.Context, p api.StopParams) (run.Status, error) {
	if err := a.authorizeItem("stop", &p.Target); err != nil {
		return run.Status{}, err
	}
	p.Grace = min(p.Grace, api.MaxRelayed)
	p.Why = ""
	return a.server.items.stop(ctx, p)
}

func (a agentCaller) send(ctx context.Context, p api.SendParams) (run.Result, error) {
	if err := a.authorize("send", &p.Target); err != nil {
		return run.Result{}, err
	}
	// The prefix tells the trace who sent the prompt, and keeps its id from passing for one that the operator chose.
	prefix := a.run.Recipe.Name + ":"
	p.ID = prefix + p.ID
	p.Raw = false
	p.Timeout = min(cmp.Or(p.Timeout, service.DefaultSendTimeout), api.MaxRelayed)
	deliver := a.runner.Send
	if a.ownsItem(p.Name) { // any other agent would be resumed outside the queue, and so with no limit
		deliver = a.runner.FollowUp
	}
	result, err := deliver(ctx, p)
	result.ID = strings.TrimPrefix(result.ID, prefix)
	return result, err
}
