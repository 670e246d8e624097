package resolve

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/sandbox/gateway"
	"github.com/belay/belay/policies"
)

// allowHarness notes the hosts that the profile needs. A base URL that the
// gateway serves is not among them: the agent reaches it through the gateway alone.
func (c *capture) allowHarness() error {
	env := c.secrets.Agent
	if err := checkCountable(c.Policy, c.Harness, env); err != nil {
		return err
	}
	var served []string
	if c.Policy.Sandbox.Keys == policies.KeysOutside {
		dropOutrankedKey(c.Harness, env)
		if _, err := gateway.Upstreams(env); err != nil {
			return err
		}
		served = gateway.URLVariables(env)
	}
	hosts := slices.Clone(c.Harness.Hosts)
	for _, name := range c.Harness.URLEnv {
		if env[name] == "" || slices.Contains(served, name) {
			continue
		}
		u, err := url.Parse(env[name])
		if err != nil || u.Hostname() == "" {
			return hint.With(fmt.Errorf("cannot use %s: it is not a URL", name), "set it like https://HOST/PATH, or unset it")
		}
		defaultPort := "443"
		if u.Scheme == "http" {
			defaultPort = "80"
		}
		hosts = append(hosts, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort)))
	}
	c.Hosts = nil
	for _, host := range hosts {
		rule, err := policies.ParseRule(host)
		if err != nil {
			return fmt.Errorf("harness %s: %w", c.Harness.Name, err)
		}
		c.Hosts = append(c.Hosts, rule)
	}
	return nil
}
