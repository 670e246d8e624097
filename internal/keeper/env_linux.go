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

	"github.com/belay/belay/internal/agent/cliconfig"
	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/agent/skill"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/policies"
)

// adoptEnvironment replaces whatever the substrate left in the keeper's own
// environment with the operator's settings for reaching the network.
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
func (k *keeper) environment() map[string]string {
	inside := k.box.Inside
	given := map[string]string{"TERM": os.Getenv("TERM")}
	maps.Copy(given, k.secrets.Agent)
	env := k.recipe.View.Environment(given, inside.Home, inside.Temp)
	// belay sets what follows, and no --env overrides it.
	env["PATH"] = strings.Join(slices.Insert(filepath.SplitList(env["PATH"]), 0, filepath.Dir(inside.Executable)), ":")
	env["BELAY_AGENT"] = k.recipe.Name
	env["BELAY_GENERATION"] = strconv.Itoa(k.created.Generation)
	env[skill.RootsVariable] = resolve.SkillRoots(k.recipe)
	maps.Copy(env, k.door.Environment())
	maps.Copy(env, k.credentialEnv)
	return env
}

// expand fills in the values that the runtime owns.
func (k *keeper) expand(text string) string {
	text = spec.Expand(text, k.created.PaneID, k.created.Generation, k.box.Inside.Home)
	return spec.WithAnswers(text, k.secrets.Answers)
}

// command lets the harness profile prepare the private home and the arguments.
func (k *keeper) command() (confine.Command, error) {
	env := k.environment()
	if err := k.giveTools(env); err != nil {
		return confine.Command{}, err
	}
	git.Environment(env, k.recipe.View, k.box.Inside.Home)
	k.offerSSH(env)
	var given []string
	for _, arg := range k.recipe.Command[1:] {
		given = append(given, k.expand(arg))
	}
	userConfig, _ := cliconfig.Read(k.recipe, k.dir.Agent().State(), env, k.box.Inside.Home) // resolve noted the rest
	args, extra, err := k.harness.Prepare(harness.Launch{
		Program:    k.recipe.Command[0],
		Args:       given,
		Home:       k.dir.Agent().Home(),
		HomeInside: k.box.Inside.Home,
		Dir:        k.recipe.View.Dir,
		Env:        env,
		Sandboxed:  k.box.Report.Level > policies.None,
		Hook:       k.box.Inside.Executable,
		Resume:     k.created.Resume,
		User:       userConfig,
		Login:      k.box.Inside.Login,
		MCP:        k.recipe.Servers(k.box.Inside.Executable),
	})
	if err != nil {
		return confine.Command{}, err
	}
	for _, entry := range extra {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	c := confine.Command{Path: k.recipe.Program, Argv: append([]string{k.recipe.Command[0]}, args...)}
	for name, value := range env {
		c.Env = append(c.Env, name+"="+value)
	}
	return c, nil
}
