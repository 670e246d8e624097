package keeper

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/agent/skill"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/proc"
)

// adoptEnvironment replaces whatever the substrate left in the keeper's own
// environment with what the operator's said about reaching the network.
func (k *keeper) adoptEnvironment() error {
	env := maps.Clone(k.secrets.Keeper)
	for _, entry := range append(proc.DebugEnv(), "TERM="+cmp.Or(os.Getenv("TERM"), "xterm-256color")) {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	if copied := k.secrets.Certificates; copied != nil {
		env["SSL_CERT_FILE"] = filepath.Join(string(k.dir), "certificates.pem")
		if err := os.WriteFile(env["SSL_CERT_FILE"], copied, 0o600); err != nil {
			return err
		}
	}
	os.Clearenv()
	syscall.Umask(k.secrets.Umask)
	for name, value := range env {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return nil
}

// environment is all that the agent gets, but for what its harness profile adds.
func (k *keeper) environment(d *door) map[string]string {
	inside := k.box.Inside
	env := map[string]string{
		"HOME": inside.Home, "TMPDIR": inside.Temp, "PWD": k.recipe.View.Dir, "USER": "agent", "LOGNAME": "agent",
		"TERM": os.Getenv("TERM"), "LANG": "C.UTF-8",
	}
	maps.Copy(env, k.secrets.Agent)
	// What follows is the runtime's, and no --env overrides it.
	path := slices.DeleteFunc(filepath.SplitList(cmp.Or(env["PATH"], "/usr/local/bin:/usr/bin:/bin")), func(dir string) bool {
		return filepath.IsAbs(dir) && !k.recipe.View.Exposes(fspath.Real(dir))
	})
	env["PATH"] = strings.Join(slices.Insert(path, 0, filepath.Dir(inside.Executable)), ":")
	env["BELAY_AGENT"], env["BELAY_GENERATION"] = k.recipe.Name, strconv.Itoa(k.created.Generation)
	env[skill.RootsVariable] = resolve.SkillRoots(k.recipe)
	maps.Copy(env, d.environment())
	return env
}
