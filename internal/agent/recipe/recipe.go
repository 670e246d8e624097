package recipe

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/agent/skill"
	"github.com/belay/belay/internal/base/conf"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// Body holds the keys that a recipe and an agent in a team file both have.
type Body struct {
	Command      []string               `toml:"command" json:"command"`
	Harness      string                 `toml:"harness,omitempty" json:"harness,omitempty"`
	Policy       string                 `toml:"policy,omitempty" json:"policy,omitempty"`
	Instructions string                 `toml:"instructions,omitempty" json:"instructions,omitempty"`
	Skills       []string               `toml:"skills" json:"skills,omitempty"`
	Prompt       string                 `toml:"prompt,omitempty" json:"prompt,omitempty"`
	Restart      string                 `toml:"restart,omitempty" json:"restart,omitempty"`
	Timeout      string                 `toml:"timeout,omitempty" json:"timeout,omitempty"`
	MaxCost      float64                `toml:"max_cost,omitempty" json:"max_cost,omitempty"`
	MaxTokens    int64                  `toml:"max_tokens,omitempty" json:"max_tokens,omitempty"`
	Check        string                 `toml:"check,omitempty" json:"check,omitempty"`
	Attempts     int                    `toml:"attempts,omitempty" json:"attempts,omitempty"`
	CheckTimeout string                 `toml:"check_timeout,omitempty" json:"check_timeout,omitempty"`
	Clone        bool                   `toml:"clone,omitempty" json:"clone,omitempty"`
	Base         string                 `toml:"base,omitempty" json:"base,omitempty"`
	Copy         []string               `toml:"copy,omitempty" json:"copy,omitempty"`
	Setup        string                 `toml:"setup,omitempty" json:"setup,omitempty"`
	Env          []string               `toml:"env,omitempty" json:"env,omitempty"`
	MCP          map[string][]string    `toml:"mcp,omitempty" json:"mcp,omitempty"`
	Artifacts    []string               `toml:"artifacts,omitempty" json:"artifacts,omitempty"`
	Actions      map[string]spec.Action `toml:"actions,omitempty" json:"actions,omitempty"`
}

// A Recipe is a recipe file merged with those that it delegates to. The zero value is for an agent whose team
// file says everything.
type Recipe struct {
	// Path is the real path of the file.
	Path        string `toml:"path" json:"path"`
	Description string `toml:"description,omitempty" json:"description,omitempty"`
	// Singleton is the path of the recipe, this one or a delegate, of which only one run may be live.
	Singleton string         `toml:"singleton,omitempty" json:"singleton,omitempty"`
	Args      map[string]Arg `toml:"args,omitempty" json:"args,omitempty"`
	Body

	// These are the folders of the files that gave the texts.
	commandDir, instructionsDir, promptDir, checkDir, setupDir string
	timeout, checkTimeout                                      policies.Duration
	harnessAt                                                  conf.Place
	// files are this recipe's file and the files that it delegates to.
	files []spec.Source
}

// Overlay returns the recipe with b on top. b is written at at, in a file in dir. Its lists and tables add to
// those of the recipe, and its other values replace them.
func (r Recipe) Overlay(b Body, at conf.Place, dir string) (Recipe, error) {
	if err := r.checkBody(b, at); err != nil {
		return r, err
	}
	if b.Command != nil {
		r.Command, r.commandDir = b.Command, dir
	}
	if b.Instructions != "" {
		r.Instructions, r.instructionsDir = strings.TrimSpace(b.Instructions), dir
	}
	if b.Prompt != "" {
		r.Prompt, r.promptDir = strings.TrimSpace(b.Prompt), dir
	}
	if b.Timeout != "" {
		if err := r.timeout.UnmarshalText([]byte(b.Timeout)); err != nil {
			return r, at.At("timeout").Refuse("leave it out for no limit", "%w", err)
		}
		r.Timeout = r.timeout.String()
	}
	if err := (spec.Caps{USD: b.MaxCost}).Check(); err != nil {
		return r, at.At("max_cost").Refuse("leave it out for no cap", "%w", err)
	}
	if err := (spec.Caps{Tokens: b.MaxTokens}).Check(); err != nil {
		return r, at.At("max_tokens").Refuse("leave it out for no cap", "%w", err)
	}
	r.MaxCost, r.MaxTokens = cmp.Or(b.MaxCost, r.MaxCost), cmp.Or(b.MaxTokens, r.MaxTokens)
	if err := r.overlayCheck(b, at, dir); err != nil {
		return r, err
	}
	if err := r.overlayClone(b, at, dir); err != nil {
		return r, err
	}
	if b.Policy != "" {
		r.Policy = word(b.Policy)
		if _, notPreset := policies.Preset(r.Policy); notPreset != nil {
			r.Policy = Path(dir, b.Policy)
			if _, _, err := trust.Default().Read(r.Policy, spec.OpaqueSource); err != nil {
				const usual = `name a TOML file, from this file's folder, or the preset "workspace" or "read-only"`
				advice := cmp.Or(hint.Of(err), usual)
				return r, at.At("policy").Refuse(advice, "cannot read the policy file %s: %w", r.Policy, err)
			}
		}
	}
	if word(b.Harness) != "" {
		r.Harness, r.harnessAt = word(b.Harness), at.At("harness")
	}
	r.Restart = cmp.Or(word(b.Restart), r.Restart)
	r.Env = slices.Concat(r.Env, b.Env)
	r.Artifacts = slices.Concat(r.Artifacts, b.Artifacts)
	r.Skills = slices.Concat(r.Skills, b.Skills)
	r.MCP = merge(r.MCP, b.MCP)
	r.Actions = merge(r.Actions, b.Actions)
	return r, nil
}

// CheckHarness returns an error if this machine has no profile for the recipe's harness. Do not call it for an
// agent on another host, which has its own profiles.
func (r Recipe) CheckHarness() error {
	if r.Harness == "" {
		return nil
	}
	if _, err := harness.Find(r.Harness, "", harness.UserDir()); err != nil {
		return r.harnessAt.Wrong(err)
	}
	return nil
}

func merge[V any](under, over map[string]V) map[string]V {
	all := map[string]V{}
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}

func (r *Recipe) checkBody(b Body, at conf.Place) error {
	restarts := []lifecycle.Restart{"", lifecycle.Never, lifecycle.OnFailure, lifecycle.Always}
	switch {
	case r.Command != nil && b.Command != nil:
		return at.At("command").Refuse("take one of the two out", "the recipe that is used here has a command already")
	case r.Command == nil && (len(b.Command) == 0 || b.Command[0] == ""):
		return at.At("command").Refuse(`write command = ["claude"], or name a recipe`, "there is no command")
	case !slices.Contains(restarts, lifecycle.Restart(word(b.Restart))):
		return at.At("restart").Refuse(`write "never", "on-failure" or "always"`, "%.40q is not a restart policy", b.Restart)
	}
	declared := map[string]string{}
	for name := range r.Args {
		declared[name] = ""
	}
	for i, text := range append([]string{b.Instructions, b.Prompt}, b.Command...) {
		err := r.check(text, declared)
		if err == nil && i != 1 {
			err = checkNoAnswers(text)
		}
		if err != nil {
			return at.At([]string{"instructions", "prompt", "command"}[min(i, 2)]).Wrong(err)
		}
	}
	if err := r.checkShell(b.Command); err != nil {
		return at.At("command").Wrong(err)
	}
	for _, id := range b.Skills {
		if err := skill.CheckID(strings.TrimSpace(id)); err != nil {
			return at.At("skills").Wrong(err)
		}
	}
	for _, pattern := range b.Artifacts {
		if _, err := filepath.Match(pattern, ""); err != nil || !filepath.IsLocal(pattern) {
			return at.At("artifacts").Refuse("name a path or a glob inside the agent's directory",
				"%.100q cannot be an artifact", pattern)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.Actions)) {
		if err := b.Actions[name].Check(name); err != nil {
			const advice = `an action is like prompt = "Review {input}", keys = ["Escape"] or signal = "INT"`
			return at.At("actions."+name).Refuse(advice, "%w", err)
		}
	}
	return nil
}
