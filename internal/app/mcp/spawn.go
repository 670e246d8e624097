package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/agent/recipe"
	"github.com/belay/belay/internal/agent/tool"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/supervisor"
)

type spawnArgs struct {
	Name    string   `json:"name" jsonschema:"a name for the agent, such as dev-1"`
	Command []string `json:"command,omitempty" jsonschema:"the program and each of its arguments, such as claude"`
	Recipe  string   `json:"recipe,omitempty" jsonschema:"in place of a command: a file, or SKILL/RECIPE"`
	Set     []string `json:"set,omitempty" jsonschema:"the recipe's values, each as NAME=VALUE"`
	Prompt  string   `json:"prompt,omitempty" jsonschema:"delivered once the agent can take it"`
	Dir     string   `json:"dir,omitempty" jsonschema:"the agent's directory; by default the current one"`
	Policy  string   `json:"policy,omitempty" jsonschema:"a policy file, or workspace or read-only"`
	Harness string   `json:"harness,omitempty" jsonschema:"by default the command's name, or else generic"`
	Restart string   `json:"restart,omitempty"`
	Timeout string   `json:"timeout,omitempty" jsonschema:"end a run that lasts this long, such as 2h"`
	Clone   bool     `json:"clone,omitempty" jsonschema:"give it a private clone, whose work can be landed"`
}

func (a spawnArgs) spec() (s supervisor.Spec, err error) {
	here, err := os.Getwd()
	if err != nil {
		return s, err
	}
	s = supervisor.Spec{Command: a.Command, Dir: recipe.Path(here, a.Dir)}
	if (a.Recipe == "") == (len(a.Command) == 0) || a.Recipe == "" && len(a.Set) > 0 {
		return s, errors.New("give either a command, or a recipe with its values")
	}
	if a.Recipe == "" {
		return s, nil
	}
	values, err := recipe.ParseValues(a.Set)
	if err != nil {
		return s, fmt.Errorf("set %w", err)
	}
	r, err := recipe.Roots(here).Load(a.Recipe, here)
	if err != nil {
		return s, err
	}
	return r.Spec(values, s.Dir)
}

func (h fleetHandlers) spawn(ctx context.Context, a spawnArgs) (statusSummary, error) {
	s, err := a.spec()
	if err == nil {
		s.Timeout, err = duration("timeout", a.Timeout, s.Timeout, math.MaxInt64)
	}
	if err != nil {
		return statusSummary{}, err
	}
	s.Name = a.Name
	s.Clone = s.Clone || a.Clone
	s.Prompt = cmp.Or(a.Prompt, s.Prompt)
	s.Policy = cmp.Or(a.Policy, s.Policy)
	s.Harness = cmp.Or(a.Harness, s.Harness)
	s.Restart = cmp.Or(a.Restart, s.Restart)
	return h.boot(ctx, s, nil)
}

// boot starts an agent, and fails if it dies at start. It waits for the verdict on the agent's prompt.
// Otherwise a later wait could mistake the idle state before the prompt for the end of the turn.
func (h fleetHandlers) boot(ctx context.Context, s supervisor.Spec, from *spec.Tool) (statusSummary, error) {
	st, err := h.fleet.start(ctx, s, from)
	b := summarize(st)
	switch {
	case err != nil:
		return b, err
	case st.State == lifecycle.Ended && !st.Finished():
		how := string(st.EndReason)
		if st.ExitCode != nil {
			how += fmt.Sprint(", exit code ", *st.ExitCode)
		}
		why := slices.Concat([]string{fmt.Sprintf("%s ended at start (%s) %s", st.Name, how, st.Error)}, st.LastLines)
		return b, hint.With(errors.New(strings.Join(why, "\n")), "%s", st.Hint)
	case s.Prompt+s.Seat.Instructions == "" && len(s.Skills) == 0:
		return b, nil
	}
	until := supervisor.Condition{
		Target:   supervisor.Target{Name: st.Name, Generation: st.Generation},
		Prompted: true,
		Any:      true,
	}
	until.Until = []lifecycle.State{lifecycle.Blocked, lifecycle.Ended}
	later, err := h.await(ctx, until, defaultTimeout)
	if err == nil { // the agent has started, even if the caller is not allowed to wait
		b = later
	}
	return b, nil
}

// recipeTool lists even a tool whose recipe is broken, so that a call can say what is wrong.
func (h fleetHandlers) recipeTool(t spec.Tool) toolDef {
	o := toolDef{Tool: &sdk.Tool{
		Name:        t.Name,
		InputSchema: &jsonschema.Schema{Type: "object"},
		Description: "Not callable now: its recipe cannot be read.",
	}}
	r, err := tool.Open(t)
	if err == nil {
		o.InputSchema = tool.Schema(r)
		o.Description = strings.TrimSpace(r.Description +
			"\nStarts an agent, and returns its name once it has booted. Then wait for the agent's answer.")
	}
	o.add = func(s *sdk.Server) {
		s.AddTool(o.Tool, func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return answer(h.callRecipe(ctx, t.Name, r.Params.Arguments)), nil
		})
	}
	return o
}

// callRecipe looks the tool up again, because it may have been replaced by one with the same listing.
func (h fleetHandlers) callRecipe(ctx context.Context, name string, args json.RawMessage) (statusSummary, error) {
	_, all, err := h.fleet.grant(ctx)
	i := slices.IndexFunc(all, func(t spec.Tool) bool { return t.Name == name })
	if i < 0 {
		return statusSummary{}, cmp.Or(err, fmt.Errorf("the tool %s has been removed", name))
	}
	r, err := tool.Open(all[i])
	if err != nil {
		return statusSummary{}, err
	}
	values, err := valuesOf(args)
	if err != nil {
		return statusSummary{}, err
	}
	s, err := tool.SpecFor(all[i], r, values)
	if err != nil {
		return statusSummary{}, err
	}
	return h.boot(ctx, s, &all[i])
}

// valuesOf keeps a number's digits, and leaves it to the recipe to check each value.
func valuesOf(args json.RawMessage) (values map[string]any, err error) {
	d := json.NewDecoder(bytes.NewReader(args))
	d.UseNumber()
	if len(args) > 0 {
		if err := d.Decode(&values); err != nil {
			return nil, errors.New("the arguments are not an object")
		}
	}
	for name, value := range values {
		if n, ok := value.(json.Number); ok {
			values[name] = strings.TrimSuffix(n.String(), ".0") // an integer, to JSON Schema
		}
	}
	return values, nil
}
