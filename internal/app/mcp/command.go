package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/app/launch"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/supervisor"
)

const (
	// defaultTimeout bounds a call that asks for no other limit. Many clients give up on a call after a minute.
	defaultTimeout = 45 * time.Second
	longestWait    = 4 * time.Minute
	longestSend    = 2 * time.Minute
	// longestAnswer is how many bytes of an answer go into a model's context.
	longestAnswer = 64 << 10
)

// fleetTools returns the tools that a fleet's caller has now. With an error, it returns those that are known.
func fleetTools(ctx context.Context, f fleet) ([]toolDef, error) {
	has, recipes, err := f.grant(ctx)
	c := fleetHandlers{f}
	tools := slices.DeleteFunc(append([]toolDef{
		define("status", "Show the state of one agent, or of all.", c.status).readOnly(),
		define("send",
			"Deliver a prompt once the agent is idle, and prove that it went in. Then wait for the agent's answer. "+
				"An item of the queue that has finished is resumed for it.", c.send),
		define("read", "Return an agent's screen, or the last one of a run that has ended.", c.read).readOnly(),
		define("wait",
			"Wait until the agent has finished its turn, is blocked or has ended, and return its answer; "+
				"or wait for a state, for text on the screen, or for both. Only the outcome done is a success.", c.wait).
			oneOf("until", "starting", "idle", "working", "blocked", "unknown", "stalled", "stopping", "ended").readOnly(),
		define("spawn", "Start an agent in a sandbox, from a command or a recipe, and return once it has booted.", c.spawn).
			oneOf("restart", "never", "on-failure", "always"),
		define("stop", "End an agent's run, and return when all its processes are gone.", c.stop),
		define("receipts", "Say what a run was allowed, what it did and how it ended, from its signed receipts.", c.receipts).
			readOnly(),
	}, c.backlogTools()...), func(t toolDef) bool {
		// A recipe may have had its name before belay had a tool of that name.
		return !has(t.Name) || slices.ContainsFunc(recipes, func(r spec.Tool) bool { return r.Name == t.Name })
	})
	for _, t := range recipes {
		tools = append(tools, c.recipeTool(t))
	}
	return tools, err
}

// fleetHandlers implements the tools that command a fleet.
type fleetHandlers struct{ fleet fleet }

type target struct {
	Name       string `json:"name" jsonschema:"the agent's name"`
	Generation int    `json:"generation,omitempty" jsonschema:"refuse any other run of the agent"`
}

type statusArgs struct {
	Name string `json:"name,omitempty" jsonschema:"an agent, to see all of its status"`
}

// statusSummary is the part of a status that a model needs to continue.
type statusSummary struct {
	Name       string             `json:"name"`
	Generation int                `json:"generation"`
	Role       string             `json:"role"`
	State      lifecycle.State    `json:"state"`
	Detail     string             `json:"detail,omitempty"`
	Outcome    run.Outcome        `json:"outcome,omitempty"`
	Why        string             `json:"why,omitempty"`
	EndReason  lifecycle.Reason   `json:"end_reason,omitempty"`
	ExitCode   *int               `json:"exit_code,omitempty"`
	Error      string             `json:"error,omitempty"`
	Prompt     *supervisor.Result `json:"prompt,omitempty"`
	TimedOut   bool               `json:"timed_out,omitempty"`

	Answer         *string `json:"answer,omitempty"`
	AnswerInferred bool    `json:"answer_inferred,omitempty"`
	AnswerCut      bool    `json:"answer_cut,omitempty"`
}

func summarize(st supervisor.Status) statusSummary {
	judged := st.Judge()
	return statusSummary{
		Name: st.Name, Generation: st.Generation, Role: st.Role, State: st.State, Detail: st.Detail,
		Outcome: judged.Outcome, Why: judged.Why,
		EndReason: st.EndReason, ExitCode: st.ExitCode, Error: st.Error, Prompt: st.Prompt,
	}
}

func (h fleetHandlers) status(ctx context.Context, a statusArgs) (any, error) {
	o, err := h.fleet.Status(ctx, supervisor.Target{Name: a.Name})
	if err == nil && a.Name != "" {
		return o.Agents[0], nil
	}
	all := []statusSummary{}
	for _, st := range o.Agents {
		all = append(all, summarize(st))
	}
	return all, err
}

type sendArgs struct {
	target
	Text    string `json:"text"`
	ID      string `json:"id,omitempty" jsonschema:"a key for this prompt: sending it again types nothing"`
	Timeout string `json:"timeout,omitempty" jsonschema:"how long to wait for the agent to be ready; by default 45s"`
}

func (h fleetHandlers) send(ctx context.Context, a sendArgs) (r supervisor.Result, err error) {
	p := supervisor.Prompt{Target: supervisor.Target(a.target), Text: a.Text, ID: cmp.Or(a.ID, rand.Text())}
	p.Timeout, err = duration("timeout", a.Timeout, defaultTimeout, longestSend)
	if err != nil {
		return r, err
	}
	r, err = h.fleet.Send(ctx, p)
	if err == nil && !r.Verdict.OK() && r.Verdict != run.Queued {
		err = hint.With(fmt.Errorf("the verdict is %s: %s", r.Verdict, r.Reason), "%s",
			strings.ReplaceAll(r.Hint, "NAME", a.Name))
	}
	return r, err
}

func (h fleetHandlers) read(ctx context.Context, t target) (string, error) {
	screen, err := h.fleet.Read(ctx, supervisor.Target(t))
	return screen.Text(), err
}

func (h fleetHandlers) receipts(ctx context.Context, t target) (json.RawMessage, error) {
	return h.fleet.receipts(ctx, supervisor.Target(t))
}

type waitArgs struct {
	target
	Until   []lifecycle.State `json:"until,omitempty" jsonschema:"any one of these states"`
	Match   string            `json:"match,omitempty" jsonschema:"a regular expression for the screen"`
	Timeout string            `json:"timeout,omitempty" jsonschema:"default 45s, max 4m; then timed_out is true"`
}

func (h fleetHandlers) wait(ctx context.Context, a waitArgs) (statusSummary, error) {
	timeout, err := duration("timeout", a.Timeout, defaultTimeout, longestWait)
	if err != nil {
		return statusSummary{}, err
	}
	until := supervisor.Condition{Target: supervisor.Target(a.target), Until: a.Until, Match: a.Match}
	var b statusSummary
	if len(a.Until) > 0 || a.Match != "" {
		b, err = h.await(ctx, until, timeout)
	} else {
		b, err = h.within(ctx, until.Target, timeout, func(ctx context.Context) (supervisor.Status, error) {
			return launch.TurnWait{Agents: h.fleet, Target: until.Target}.Await(ctx, 0)
		})
	}
	if err == nil && (b.State == lifecycle.Idle || b.State == lifecycle.Ended) {
		h.addAnswer(ctx, &b)
	}
	return b, err
}

// addAnswer adds the answer of the latest turn, if there is one and the caller may read it.
func (h fleetHandlers) addAnswer(ctx context.Context, b *statusSummary) {
	r, err := h.fleet.answer(ctx, supervisor.Target{Name: b.Name, Generation: b.Generation})
	if err != nil || r.Answer == nil {
		return
	}
	b.Answer, b.AnswerInferred, b.AnswerCut = r.Answer, r.AnswerInferred, r.AnswerCut
	if len(*r.Answer) > longestAnswer {
		b.Answer = new(strings.ToValidUTF8((*r.Answer)[:longestAnswer], ""))
		b.AnswerCut = true
	}
}

// await returns the status when the condition holds, or else when the time is up.
func (h fleetHandlers) await(
	ctx context.Context, until supervisor.Condition, timeout time.Duration,
) (statusSummary, error) {
	return h.within(ctx, until.Target, timeout, func(ctx context.Context) (supervisor.Status, error) {
		return h.fleet.Wait(ctx, until)
	})
}

// within returns the status that wait does, or else the status when the time is up.
func (h fleetHandlers) within(
	ctx context.Context, t supervisor.Target, timeout time.Duration, wait func(context.Context) (supervisor.Status, error),
) (statusSummary, error) {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	st, err := wait(limited)
	if err == nil || !errors.Is(limited.Err(), context.DeadlineExceeded) {
		return summarize(st), err
	}
	if o, err := h.fleet.Status(ctx, t); err == nil { // which also knows an item that has yet to start
		b := summarize(o.Agents[0])
		b.TimedOut = true
		return b, nil
	}
	// For a run, an empty condition holds at once, and needs no other grant.
	last, cancelLast := context.WithTimeout(ctx, grantTimeout)
	defer cancelLast()
	st, err = h.fleet.Wait(last, supervisor.Condition{Target: t})
	b := summarize(st)
	b.TimedOut = true
	return b, err
}

type stopArgs struct {
	target
	Grace string `json:"grace,omitempty" jsonschema:"how long it gets to leave before it is killed; by default 10s"`
}

func (h fleetHandlers) stop(ctx context.Context, a stopArgs) (statusSummary, error) {
	grace, err := duration("grace", a.Grace, lifecycle.DefaultGrace, longestSend)
	if err != nil {
		return statusSummary{}, err
	}
	st, err := h.fleet.Stop(ctx, supervisor.Target(a.target), grace)
	return summarize(st), err
}
