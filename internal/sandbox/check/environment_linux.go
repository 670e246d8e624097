package check

import (
	"fmt"
	"maps"
	"slices"

	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/sandbox/credential"
	"github.com/belay/belay/internal/sandbox/gateway"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/policies"
)

// forModel reports whether a variable holds a model's key, the token of an agent CLI, or a model's base URL.
func (r *runner) forModel(name string) bool {
	isKey := slices.ContainsFunc(r.Agent.Keys, func(k spec.Key) bool { return k.Variable == name })
	known := slices.Concat(gateway.KeyVariables(), gateway.AllURLVariables(), r.Agent.Harness.URLEnv)
	return slices.Contains(known, name) || isKey && slices.Contains(r.Agent.Harness.Env, name)
}

func (r *runner) makeBroker() (err error) {
	config := r.Credentials
	config.ModelKeys = nil
	config.Credentials = maps.Clone(config.Credentials)
	maps.DeleteFunc(config.Credentials, func(name string, c policies.Credential) bool {
		return r.forModel(c.Env) || r.forModel(c.AgentVariable(name))
	})
	r.broker, err = credential.New(config)
	return err
}

// command furnishes the home, and returns the check's command. proxy has the variables that lead to the network.
func (r *runner) command(proxy map[string]string) (confine.Command, error) {
	view, inside := r.Agent.View, r.box.Inside
	given := map[string]string{"TERM": "dumb"}
	maps.Copy(given, r.Secrets.Agent)
	maps.DeleteFunc(given, func(name, _ string) bool { return r.forModel(name) })
	env := view.Environment(given, inside.Home, inside.Temp)
	maps.Copy(env, proxy)
	files := map[string]string{}
	if !r.broker.Empty() {
		var placeholders map[string]string
		placeholders, files = r.broker.Equip(env, credential.Sandbox{
			Home: inside.Home, Read: r.box.ReadFile, Files: view.HomeFiles, Java: credential.HasJava(env),
		})
		maps.Copy(env, placeholders)
	}
	maps.Copy(files, r.Agent.SetUpTools(env, r.box.CacheEnv, r.Secrets.Tools))
	git.Environment(env, view, inside.Home)
	if err := confine.FurnishHome(r.Home, files); err != nil {
		return confine.Command{}, fmt.Errorf("cannot write your tools' settings: %w", err)
	}
	// One stream keeps the errors in order with the output.
	argv := []string{"sh", "-c", `exec /bin/sh -c "$1" 2>&1`, "sh", r.Agent.Check.Command}
	command := confine.Command{Path: "/bin/sh", Argv: argv}
	for name, value := range env {
		command.Env = append(command.Env, name+"="+value)
	}
	return command, nil
}
