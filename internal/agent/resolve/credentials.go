package resolve

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/credential"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// takeCredentials collects the secrets of the policy's credentials from the operator's shell.
func (c *capture) takeCredentials() error {
	values := lookup(credentialSources(c.Policy))
	for name, entry := range c.Policy.Credentials {
		for _, variable := range []string{entry.Env, entry.AgentVariable(name)} {
			// Only a variable that is named travels to another host, and there it is the credential's value.
			travelled := c.spec.Elsewhere || slices.Contains(strings.Fields(os.Getenv(spec.SentVariable)), variable)
			if travelled && variable == entry.Env && slices.Contains(c.Asked.Passed, variable) {
				values[variable] = c.secrets.Agent[variable]
			} else if slices.Contains(c.Asked.Env, variable) {
				err := fmt.Errorf("cannot pass %s: it belongs to credentials.%s, which keeps it from the agent", variable, name)
				return hint.With(err, "export it and leave it out of --env, and the agent gets a placeholder in it")
			}
		}
	}
	return c.holdCredentials(values, c.commandEnvironment(nil))
}

// retakeCredentials keeps the secrets of the last run, and adds those that an edited policy needs.
func (c *capture) retakeCredentials() error {
	values := lookup(credentialSources(c.Policy))
	maps.Copy(values, c.secrets.Credentials)
	c.secrets.Agent, c.secrets.Models = maps.Clone(c.secrets.Agent), maps.Clone(c.secrets.Models)
	return c.holdCredentials(values, c.commandEnvironment(c.secrets.CommandEnv))
}

// rebuildCredentials is Rebuild for a policy whose sandbox has not changed.
func rebuildCredentials(r spec.Resolved, s spec.Secrets, dir statedir.Dir) (spec.Resolved, spec.Secrets, error) {
	if len(r.Policy.Credentials)+len(s.Credentials)+len(s.CommandEnv) == 0 {
		return r, s, nil
	}
	c := capture{Resolved: r, state: dir, ledger: trust.Of(dir), secrets: s}
	for _, step := range []func() error{c.retakeCredentials, c.checkCommands, c.separate} {
		if err := step(); err != nil {
			return spec.Resolved{}, spec.Secrets{}, err
		}
	}
	return c.Resolved, c.secrets, nil
}

// credentials passes on the manager's secrets for the credentials that the agent's policy has.
func (d delegation) credentials() error {
	return d.holdCredentials(d.managerSecrets.Credentials, d.managerSecrets.CommandEnv)
}

// holdCredentials gives the keeper what the policy's credentials need, and takes their variables from the agent.
func (c *capture) holdCredentials(values, commandEnv map[string]string) error {
	c.secrets.Credentials, c.secrets.CommandEnv = nil, nil
	c.LeftOut = slices.DeleteFunc(slices.Clone(c.LeftOut), func(l spec.LeftOut) bool {
		return l.Kind == spec.LeftOutCredential && strings.HasPrefix(l.Subject, "credentials.")
	})
	for _, name := range slices.Sorted(maps.Keys(c.Policy.Credentials)) {
		entry := c.Policy.Credentials[name]
		for _, taken := range []string{entry.Env, entry.AgentVariable(name)} {
			if isReserved(taken) {
				err := fmt.Errorf("cannot use credentials.%s: %s means something else to programs", name, taken)
				return hint.With(err, `name another, with env = "NAME" or variable = "NAME"`)
			}
			// An agent CLI's profile may have asked for the same variable.
			delete(c.secrets.Agent, taken)
			delete(c.secrets.Models, taken)
		}
		if entry.Env == "" {
			c.secrets.CommandEnv = commandEnv
		} else if err := c.holdValue(name, entry.Env, values[entry.Env]); err != nil {
			return err
		}
	}
	return nil
}

// holdValue lets a launch go on without a variable that is not set, since a default policy serves many shells.
func (c *capture) holdValue(name, variable, text string) error {
	if strings.TrimSpace(text) == "" {
		how := "export " + variable
		if _, remote := os.LookupEnv(spec.SentVariable); remote || c.spec.Elsewhere {
			how += " and name it with --env"
		}
		c.Leave(spec.LeftOut{
			Kind: spec.LeftOutCredential, Subject: "credentials." + name, Reason: variable + " is not set", Public: true,
			Fix: how + ", and start the agent again",
		})
		return nil
	}
	value, err := credential.Clean(text)
	if err != nil {
		return hint.With(fmt.Errorf("cannot use %s for credentials.%s: %w", variable, name, err),
			"copy the secret again, on one line")
	}
	if c.secrets.Credentials == nil {
		c.secrets.Credentials = map[string]string{}
	}
	c.secrets.Credentials[variable] = value
	return nil
}

// checkCommands refuses at the launch what the keeper would refuse to run later.
func (c *capture) checkCommands() error {
	runner := CommandRunner(c.Resolved, c.secrets, c.ledger)
	for _, name := range slices.Sorted(maps.Keys(c.Policy.Credentials)) {
		if command := c.Policy.Credentials[name].Command; len(command) > 0 {
			if _, err := runner.Check(command); err != nil {
				return fmt.Errorf("cannot use the command of credentials.%s: %w", name, err)
			}
		}
	}
	return nil
}

// CommandRunner returns what runs the commands of a launch's credentials.
func CommandRunner(r spec.Resolved, s spec.Secrets, ledger trust.Ledger) credential.Runner {
	tainted := func(path string) bool { return ledger.Tainted(path, r.View.Write...) }
	return credential.Runner{Env: s.CommandEnv, Tainted: tainted}
}

// credentialsAtRestart lists what a running keeper cannot add to the credentials that it started with.
func credentialsAtRestart(launched, now policies.Policy) []policies.Change {
	return policies.Policy{Credentials: launched.Credentials}.Wider(policies.Policy{Credentials: now.Credentials})
}

func credentialSources(p policies.Policy) (variables []string) {
	for _, entry := range p.Credentials {
		if entry.Env != "" {
			variables = append(variables, entry.Env)
		}
	}
	return variables
}

// isReserved reports whether the sandbox would break with a placeholder in a variable.
func isReserved(name string) bool {
	own := []string{"HOME", "TMPDIR", "PWD", "USER", "LOGNAME", "TERM", "SHELL", "BELAY_DOOR", "BELAY_TOKEN"}
	return slices.Contains(slices.Concat(own, spec.OrdinaryVariables, forKeeper), name)
}
