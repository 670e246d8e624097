package keeper

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/policies"
)

// giveTools gives the agent the operator's caches and tool settings. Those settings refer to the agent's variables,
// such as the placeholders of its credentials, so env must have them already.
func (k *keeper) giveTools(env map[string]string) error {
	for _, use := range k.box.Report.Caches {
		if use.Mode == run.CacheCold {
			k.journal.RecordOrLog(run.LeftOut{
				Kind: spec.LeftOutSandbox, Subject: "the cache " + spec.FromHome(use.Path, k.recipe.Home),
				Reason: "the agent starts with an empty one, because " + use.Why,
			})
		}
	}
	k.noteCargoConfig()
	files := k.recipe.SetUpTools(env, k.box.CacheEnv, k.secrets.Tools)
	if err := confine.FurnishHome(k.dir.Agent().Home(), files); err != nil {
		return fmt.Errorf("cannot write your tools' settings to the agent's home: %w", err)
	}
	return nil
}

// noteCargoConfig explains why cargo fails at level landlock in a project below the operator's home. cargo looks for
// a config in every folder above the project, and Landlock lets it find one that it may not read.
func (k *keeper) noteCargoConfig() {
	view, home := k.recipe.View, k.recipe.Home
	if k.box.Report.Level != policies.Landlock || !fspath.Within(view.Dir, fspath.Real(home)) {
		return
	}
	config := filepath.Join(home, ".cargo/config.toml")
	if _, err := os.Stat(config); err != nil || view.Exposes(fspath.Real(config)) {
		return
	}
	_, notRust := os.Lstat(filepath.Join(view.Dir, "Cargo.toml"))
	k.journal.RecordOrLog(run.LeftOut{
		Kind: spec.LeftOutConfig, Subject: config, Fix: spec.ReadFix(config, home), Quiet: notRust != nil,
		Reason: "at level landlock cargo finds it above the project, cannot read it, and stops; " +
			"share it if it holds no secret",
	})
}
