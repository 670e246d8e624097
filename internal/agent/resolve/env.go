package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/gateway"
)

// forKeeper variables say how this host reaches the network.
var forKeeper = []string{
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy", certFile, certDir,
}

// maxVariable is Linux's limit on one NAME=VALUE.
const maxVariable = 128<<10 - 1

func lookup(names ...[]string) map[string]string {
	values := map[string]string{}
	for _, name := range slices.Concat(names...) {
		if value, set := os.LookupEnv(name); set {
			values[name] = value
		}
	}
	return values
}

// umask returns the umask of this process. It reads /proc, because the system call changes the umask for a
// moment, for every thread of a program that embeds belay. If /proc does not say, the agent's files are
// private.
func umask() int {
	status, _ := os.ReadFile("/proc/self/status")
	for line := range strings.Lines(string(status)) {
		var mask int
		if _, err := fmt.Sscanf(line, "Umask: %o", &mask); err == nil {
			return mask
		}
	}
	return 0o077
}

// takeEnv collects the agent's variables. Its errors name a variable, and never quote a value.
func (c *capture) takeEnv() error {
	env := lookup(spec.OrdinaryVariables, c.Harness.Env, c.Harness.URLEnv, c.Policy.Sandbox.Env)
	for _, entry := range c.spec.Env {
		name, value, set := strings.Cut(entry, "=")
		if name == "" {
			return hint.With(errors.New("cannot pass a variable with no name"), "write --env NAME or --env NAME=VALUE")
		}
		if !set {
			value, set = os.LookupEnv(name)
			if !set {
				return hint.With(fmt.Errorf("cannot pass %.64s: it is not set", name), "export it first, or write --env NAME=VALUE")
			}
			c.Asked.Passed = append(c.Asked.Passed, name)
		} else if slices.Contains(c.spec.Passed, name) {
			c.Asked.Passed = append(c.Asked.Passed, name)
		}
		env[name] = value
		c.Asked.Env = append(c.Asked.Env, name)
	}
	slices.Sort(c.Asked.Env)
	c.takeToolSettings(env)
	// A key goes where the operator's own programs would send it.
	for name, value := range lookup(gateway.URLVariables(env)) {
		env[name] = cmp.Or(env[name], value)
	}
	for name, value := range env {
		switch {
		case !utf8.ValidString(name+value) || strings.ContainsRune(name+value, 0):
			return fmt.Errorf("cannot pass %q: it is not UTF-8 text", name)
		case len(name)+1+len(value) > maxVariable:
			return hint.With(fmt.Errorf("cannot pass %.64s: Linux limits a variable to 128 KB", name),
				"put the value in a file in the agent's directory")
		}
	}
	c.secrets = spec.Secrets{Version: spec.Version, Agent: env, Keeper: lookup(forKeeper), Umask: umask()}
	return nil
}
