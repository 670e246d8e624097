package resolve

import (
	"maps"
	"os"
	"slices"

	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
)

// SecretsFromShell takes the values of a run's variables from the caller's environment and files again. It is for a
// foreground run, whose own are deleted when it ends. It takes only what the run was granted. lost names the variables
// that the launch asked for and that now have no value, such as those of --env NAME=VALUE.
func SecretsFromShell(r spec.Resolved, dir statedir.Dir) (s spec.Secrets, lost []string, err error) {
	c := capture{Resolved: r, state: dir, ledger: trust.Of(dir), dir: r.View.Dir, ceiling: &r.View}
	c.home, _ = os.UserHomeDir()
	c.Asked = spec.Asked{Read: r.Asked.Read}
	for _, name := range r.Asked.Env {
		if _, set := os.LookupEnv(name); set && slices.Contains(r.Asked.Passed, name) {
			c.spec.Env = append(c.spec.Env, name)
		} else {
			lost = append(lost, name)
		}
	}
	c.leaveClone(r.Grants)
	for _, step := range []func() error{c.takeEnv, c.retakeCredentials, c.makeView, c.takeTools, c.separate} {
		if err := step(); err != nil {
			return s, nil, err
		}
	}
	maps.DeleteFunc(c.secrets.Agent, func(name, _ string) bool {
		return !slices.Contains(r.Env, name) || name != "PATH" && slices.Contains(lost, name)
	})
	c.secrets.Models = nil
	return c.secrets, lost, nil
}
