package keeper

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/confine"
)

// giveTools gives the agent the operator's caches and tool settings. Those settings refer to the agent's variables,
// such as the placeholders of its credentials, so env must have them already.
func (k *keeper) giveTools(env map[string]string) error {
	var pairs []string
	for name, value := range env {
		pairs = append(pairs, spec.Reference(name), value)
	}
	fill := strings.NewReplacer(pairs...).Replace
	set := func(variables map[string]string) {
		for name, value := range variables {
			if !slices.Contains(k.recipe.Asked.Env, name) && !slices.Contains(k.recipe.Built.Env, name) {
				env[name] = fill(value)
			}
		}
	}
	set(k.box.CacheEnv)
	for _, use := range k.box.Report.Caches {
		if use.Mode == run.CacheCold {
			k.journal.RecordOrLog(run.LeftOut{Kind: spec.LeftOutSandbox, Subject: "the cache " + use.Path, Reason: use.Why})
		}
	}
	files := map[string]string{}
	for _, tool := range k.secrets.Tools {
		set(tool.Env)
		for name, text := range tool.Files {
			files[name] = fill(text)
		}
	}
	if err := confine.FurnishHome(k.dir.Agent().Home(), files); err != nil {
		return fmt.Errorf("cannot write your tools' settings to the agent's home: %w", err)
	}
	return nil
}
