package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/supervisor"
)

const (
	// mostItems is how many items of the queue go into a model's context.
	mostItems = 100
	// checkLines is how much of the output of a landing's failed check does.
	checkLines = 60
)

func (h fleetHandlers) backlogTools() []toolDef {
	return []toolDef{
		define("queue_add", "Queue a piece of work. It waits for a slot, gets a private clone of the repository, "+
			"takes its prompt and its check, and ends. Then use queue_wait.", h.queueAdd),
		define("queue_list", "List the items of the queue, with their states and costs.", h.queueList).readOnly(),
		define("queue_wait", "Wait until the items have ended or are held back, and list them. "+
			"Only the outcome done is a success.", h.queueWait).readOnly(),
		define("result", "Return what a turn was asked, and what it answered, changed, checked and cost.", h.result).
			readOnly(),
		define("diff", "Return what an agent has changed, as a patch.", h.diff).readOnly(),
		define("undo", "Take an agent's files back to before a turn. A second undo takes back the first.", h.undo),
		define("land", "Merge an agent's work onto its branch, run its check on exactly that tree, and move the branch "+
			"if that passes. Work that does not land changes nothing.", h.land),
		define("discard", "Stop an agent or take it out of the queue, and throw its work away. "+
			"The operator can restore it for a time.", h.discard),
	}
}

type queueAddArgs struct {
	Name     string   `json:"name" jsonschema:"a name for the item, such as fix-cart"`
	Prompt   string   `json:"prompt,omitempty" jsonschema:"what it is to do"`
	Command  []string `json:"command,omitempty" jsonschema:"the program and each of its arguments, such as claude"`
	Recipe   string   `json:"recipe,omitempty" jsonschema:"in place of a command: a file, or SKILL/RECIPE"`
	Set      []string `json:"set,omitempty" jsonschema:"the recipe's values, each as NAME=VALUE"`
	Check    string   `json:"check,omitempty" jsonschema:"a shell command that its work must pass, such as make test"`
	Attempts int      `json:"attempts,omitempty" jsonschema:"how many turns it has to pass the check; by default 1"`
	Setup    string   `json:"setup,omitempty" jsonschema:"a shell command to run in the clone first, such as npm ci"`
	Needs    []string `json:"needs,omitempty" jsonschema:"items whose work it waits for, and starts from"`
	MaxCost  float64  `json:"max_cost_usd,omitempty" jsonschema:"end it once its model calls have cost this much"`
	Dir      string   `json:"dir,omitempty" jsonschema:"a directory of the repository; by default the current one"`
	Policy   string   `json:"policy,omitempty" jsonschema:"a policy file, or workspace or read-only"`
	Harness  string   `json:"harness,omitempty" jsonschema:"by default the command's name, or else generic"`
	Timeout  string   `json:"timeout,omitempty" jsonschema:"end a run that lasts this long, such as 2h"`
}

func (h fleetHandlers) queueAdd(ctx context.Context, a queueAddArgs) (supervisor.QueueAdded, error) {
	s, err := spawnArgs{Command: a.Command, Recipe: a.Recipe, Set: a.Set, Dir: a.Dir}.spec()
	if err == nil {
		s.Timeout, err = duration("timeout", a.Timeout, s.Timeout, math.MaxInt64)
	}
	if err != nil {
		return supervisor.QueueAdded{}, err
	}
	s.Name, s.Clone = a.Name, true
	s.Prompt = cmp.Or(a.Prompt, s.Prompt)
	s.Policy = cmp.Or(a.Policy, s.Policy)
	s.Harness = cmp.Or(a.Harness, s.Harness)
	s.Check = cmp.Or(a.Check, s.Check)
	s.Attempts = cmp.Or(a.Attempts, s.Attempts)
	s.Setup = cmp.Or(a.Setup, s.Setup)
	s.MaxCost = cmp.Or(a.MaxCost, s.MaxCost)
	return h.fleet.enqueue(ctx, s, a.Needs)
}

type itemsArgs struct {
	Names []string `json:"names,omitempty" jsonschema:"only these items; by default all"`
}

// queueSummary is a listing that fits in a model's context.
type queueSummary struct {
	supervisor.QueueListing
	NotListed int  `json:"not_listed,omitempty"`
	TimedOut  bool `json:"timed_out,omitempty"`
}

func (h fleetHandlers) queueList(ctx context.Context, a itemsArgs) (queueSummary, error) {
	listing, err := h.fleet.ListQueue(ctx)
	if err != nil {
		return queueSummary{}, err
	}
	for _, name := range a.Names {
		if !slices.ContainsFunc(listing.Items, func(it api.QueueItem) bool { return it.Name == name }) {
			return queueSummary{}, fmt.Errorf("you have no item named %.60q", name)
		}
	}
	items := slices.DeleteFunc(listing.Items, func(it api.QueueItem) bool {
		return len(a.Names) > 0 && !slices.Contains(a.Names, it.Name)
	})
	listing.Items = items[:min(len(items), mostItems)]
	return queueSummary{QueueListing: listing, NotListed: len(items) - len(listing.Items)}, nil
}

type queueWaitArgs struct {
	itemsArgs
	Timeout string `json:"timeout,omitempty" jsonschema:"default 45s, max 4m; then timed_out is true"`
}

func (h fleetHandlers) queueWait(ctx context.Context, a queueWaitArgs) (queueSummary, error) {
	timedOut, err := limited(ctx, a.Timeout, func(ctx context.Context) error { return h.fleet.awaitItems(ctx, a.Names) })
	if err != nil {
		return queueSummary{}, err
	}
	summary, err := h.queueList(ctx, a.itemsArgs)
	summary.TimedOut = timedOut
	return summary, err
}

// limited waits for as long as a call's timeout argument says. Running out of time is no error.
func limited(ctx context.Context, timeout string, wait func(context.Context) error) (timedOut bool, _ error) {
	limit, err := duration("timeout", timeout, defaultTimeout, longestWait)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err = wait(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return true, nil
	}
	return false, err
}

type turnArgs struct {
	Name string `json:"name" jsonschema:"the agent's name"`
	Turn int    `json:"turn,omitempty" jsonschema:"one turn, counting from 1"`
}

func (a turnArgs) target() supervisor.Target { return supervisor.Target{Name: a.Name} }

func (h fleetHandlers) result(ctx context.Context, a turnArgs) (supervisor.TurnResult, error) {
	r, err := h.fleet.TurnResult(ctx, a.target(), a.Turn)
	if r.Answer != nil && len(*r.Answer) > longestAnswer {
		r.Answer = new(strings.ToValidUTF8((*r.Answer)[:longestAnswer], ""))
		r.AnswerCut = true
	}
	return r, err
}

// diff spells out the characters that a terminal would hide, since the patch is there to be reviewed.
func (h fleetHandlers) diff(ctx context.Context, a turnArgs) (string, error) {
	options := supervisor.DiffOptions{Turn: a.Turn, TextOnly: true, Redacted: true, MaxBytes: longestAnswer}
	d, err := h.fleet.Diff(ctx, a.target(), options)
	lines := append([]string{"changed: " + d.Total.String()}, d.Notes...)
	for line := range strings.Lines(string(d.Patch)) {
		lines = append(lines, scrub.Visible(strings.TrimSuffix(line, "\n")))
	}
	return strings.Join(lines, "\n"), err
}

func (h fleetHandlers) undo(ctx context.Context, a turnArgs) (supervisor.Undone, error) {
	return h.fleet.Undo(ctx, a.target(), a.Turn)
}

type landArgs struct {
	Name     string `json:"name" jsonschema:"the agent's name"`
	Squash   bool   `json:"squash,omitempty" jsonschema:"make one ordinary commit, and not a merge commit"`
	Message  string `json:"message,omitempty" jsonschema:"the commit's message"`
	HandBack bool   `json:"hand_back,omitempty" jsonschema:"send a conflict or a failed check to the agent to mend"`
	Onto     string `json:"onto,omitempty" jsonschema:"another branch; not for a manager"`
	Check    string `json:"check,omitempty" jsonschema:"another check; not for a manager"`
	Accept   bool   `json:"accept,omitempty" jsonschema:"agree to work that edits its own check; not for a manager"`
	Timeout  string `json:"timeout,omitempty" jsonschema:"how long to wait; default 45s, max 4m. The landing goes on"`
}

func (h fleetHandlers) land(ctx context.Context, a landArgs) (any, error) {
	o := supervisor.LandOptions{
		Squash: a.Squash, Message: a.Message, HandBack: a.HandBack, Onto: a.Onto, Check: a.Check, Accept: a.Accept,
	}
	var l supervisor.Landing
	timedOut, err := limited(ctx, a.Timeout, func(ctx context.Context) (err error) {
		l, err = h.fleet.land(ctx, a.Name, o)
		return err
	})
	switch {
	case timedOut:
		return "The landing is still under way. Make the same call again to get its result.", nil
	case err != nil || l.Outcome.ExitCode() == 0:
		return l, err
	}
	why := append([]string{fmt.Sprintf("%s: %s", l.Outcome, l.Error)}, l.Notes...)
	if l.Check != nil && !l.Check.Passed {
		why = append(why, scrub.LastLines(l.Check.Output, checkLines)...)
	}
	return nil, hint.With(errors.New(strings.Join(why, "\n")), "%s", l.Hint)
}

type discardArgs struct {
	Name   string `json:"name" jsonschema:"the agent's name"`
	DryRun bool   `json:"dry_run,omitempty" jsonschema:"only say what would be lost"`
}

func (h fleetHandlers) discard(ctx context.Context, a discardArgs) (supervisor.Discarded, error) {
	return h.fleet.Discard(ctx, supervisor.DiscardParams{Target: supervisor.Target{Name: a.Name}, DryRun: a.DryRun})
}
