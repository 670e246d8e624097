package policies

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/urlpath"
)

// maxCredentials is the most credentials in a policy.
const maxCredentials = 64

// A Credential is a secret that stays outside the sandbox. The agent gets a placeholder, which its keeper
// replaces in requests to the listed hosts, methods and paths.
type Credential struct {
	// Env names the operator's variable that holds the secret. Either Env or Command is set.
	Env string `toml:"env,omitempty" json:"env,omitempty"`
	// Command prints the secret. It runs outside the sandbox.
	Command Command `toml:"command,omitempty" json:"command,omitempty"`
	// Variable, if set, names the agent's variable for the placeholder. See [Credential.AgentVariable].
	Variable string `toml:"variable,omitempty" json:"variable,omitempty"`
	// Hosts are where the secret may go. The agent may reach them, whatever [Network] allows.
	Hosts []Rule `toml:"hosts" json:"hosts"`
	// Methods and Paths narrow the requests. An empty list does not narrow them. A path covers itself and all
	// below it, and "*" in it stands for any part of one segment.
	Methods []string `toml:"methods,omitempty" json:"methods,omitempty"`
	Paths   []string `toml:"paths,omitempty" json:"paths,omitempty"`
}

// A Command is a program and its arguments. A policy file has it as a list, or as a string for "sh -c".
type Command []string

// UnmarshalText reads a line for the shell.
func (c *Command) UnmarshalText(text []byte) error {
	if strings.TrimSpace(string(text)) == "" {
		return errors.New("a command is empty")
	}
	*c = Command{"sh", "-c", string(text)}
	return nil
}

// UnmarshalJSON reads a list.
func (c *Command) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, (*[]string)(c)) }

// AgentVariable returns the variable in which the agent finds the placeholder of the credential with this name:
// Variable, or else Env, or else the name in upper case with "_" for "-".
func (c Credential) AgentVariable(name string) string {
	return cmp.Or(c.Variable, c.Env, strings.ToUpper(strings.ReplaceAll(name, "-", "_")))
}

// GoesTo reports whether the secret may be sent to a host and port. Without TLS it goes only to loopback, or to a
// port that a rule names and that does not end in 443.
func (c Credential) GoesTo(host string, port uint16, overTLS bool) bool {
	host, ok := canonicalHost(host)
	return ok && slices.ContainsFunc(c.Hosts, func(r Rule) bool {
		return r.covers(host, port) && (overTLS || r.allowsPlain())
	})
}

func (r Rule) allowsPlain() bool {
	addr, _ := netip.ParseAddr(r.host)
	return addr.IsLoopback() || r.port != 0 && r.port%1000 != 443
}

// String describes the credential in full, on one line.
func (c Credential) String() string {
	text := "$" + c.Env
	if c.Env == "" {
		text = fmt.Sprintf("the output of %q", []string(c.Command))
	}
	if c.Variable != "" {
		text += " as $" + c.Variable
	}
	text += fmt.Sprintf(" to %v", union(c.Hosts))
	if len(c.Methods) > 0 {
		text += fmt.Sprintf(", methods %v", union(c.Methods))
	}
	if len(c.Paths) > 0 {
		text += fmt.Sprintf(", paths %q", union(c.Paths))
	}
	return text
}

// intersect returns the credential that goes only where both c and edit do. It reports false if there is none.
func (c Credential) intersect(edit Credential) (Credential, bool) {
	if c.Env != edit.Env || c.Variable != edit.Variable || !slices.Equal(c.Command, edit.Command) {
		return Credential{}, false
	}
	both := edit
	both.Hosts = Network{Allow: c.Hosts}.intersect(Network{Allow: edit.Hosts}).Allow
	// "example.org:80" lies within "example.org", and yet allows more: a secret with no TLS.
	both.Hosts = slices.DeleteFunc(both.Hosts, func(r Rule) bool {
		plain := func(other Rule) bool { return other.covers(r.host, r.ports()[0]) && other.allowsPlain() }
		inBoth := slices.ContainsFunc(c.Hosts, plain) && slices.ContainsFunc(edit.Hosts, plain)
		return r.allowsPlain() && !inBoth
	})
	var anyMethod, anyPath bool
	both.Methods, anyMethod = narrow(c.Methods, edit.Methods, func(a, b string) bool { return a == b })
	both.Paths, anyPath = narrow(c.Paths, edit.Paths, urlpath.Covers)
	return both, len(both.Hosts) > 0 && anyMethod && anyPath
}

// narrow intersects two lists, of which an empty one allows everything. It reports false if nothing is left.
func narrow(old, edit []string, covers func(outer, inner string) bool) (both []string, ok bool) {
	if len(old) == 0 || len(edit) == 0 {
		return union(old, edit), true
	}
	for _, entry := range edit {
		if slices.ContainsFunc(old, func(outer string) bool { return covers(outer, entry) }) {
			both = append(both, entry)
			continue
		}
		for _, inner := range old {
			if covers(entry, inner) {
				both = append(both, inner)
			}
		}
	}
	return union(both), len(both) > 0
}

func intersectCredentials(old, edit map[string]Credential) map[string]Credential {
	all := map[string]Credential{}
	for name, c := range old {
		if both, ok := c.intersect(edit[name]); ok {
			all[name] = both
		}
	}
	if len(all) == 0 {
		return nil
	}
	return all
}

func diffCredentials(from, to map[string]Credential) (changes []Change) {
	describe := func(all map[string]Credential, name string) string {
		if c, found := all[name]; found {
			return c.String()
		}
		return ""
	}
	for _, name := range union(slices.Sorted(maps.Keys(from)), slices.Sorted(maps.Keys(to))) {
		changes = append(changes, value("credentials."+name, describe(from, name), describe(to, name))...)
	}
	return changes
}

// normalizeCredentials gives each method and path one spelling.
func (p Policy) normalizeCredentials() {
	for _, c := range p.Credentials {
		for i, method := range c.Methods {
			c.Methods[i] = strings.ToUpper(strings.TrimSpace(method))
		}
		for i, path := range c.Paths {
			c.Paths[i] = strings.TrimSpace(path)
		}
	}
}

// validateCredentials returns the first wrong value among the credentials, and its key.
func (p Policy) validateCredentials() (key string, err error) {
	if len(p.Credentials) > maxCredentials {
		return "credentials", fmt.Errorf("a policy may have at most %d", maxCredentials)
	}
	owners := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(p.Credentials)) {
		c := p.Credentials[name]
		table := "credentials." + name
		if len(name) > 64 || !isVariableName(strings.ReplaceAll(name, "-", "_")) {
			return table, errors.New(`a name has up to 64 letters, digits, "-" and "_", and starts with no digit`)
		}
		if key, err := c.validate(); err != nil {
			return table + key, err
		}
		variable := c.AgentVariable(name)
		if other := owners[variable]; other != "" {
			return table, fmt.Errorf("credentials.%s has %s too: give one of them another variable", other, variable)
		}
		owners[variable] = name
		for _, plain := range []string{c.Env, variable} {
			if slices.Contains(p.Sandbox.Env, plain) {
				return "sandbox.env", fmt.Errorf("%s belongs to %s, which keeps it from the agent: remove it here", plain, table)
			}
		}
	}
	return "", nil
}

// validate returns the first wrong value, and its key with a leading dot. It quotes neither Env nor Variable,
// because people paste the secret there.
func (c Credential) validate() (key string, err error) {
	switch {
	case (c.Env == "") == (len(c.Command) == 0):
		return "", errors.New("set either env, the name of your variable, or command, which prints the secret")
	case c.Env != "" && (!isVariableName(c.Env) || SecretIn(c.Env) != ""):
		return ".env", errors.New("write the name of a variable, with no $ and no value")
	case c.Variable != "" && !isVariableName(c.Variable):
		return ".variable", errors.New("write the name of a variable, with no $ and no value")
	case c.Env == "" && (c.Command[0] == "" || strings.ContainsRune(strings.Join(c.Command, ""), 0)):
		return ".command", errors.New("it names no program, or holds a NUL")
	case len(c.Hosts) == 0:
		return ".hosts", errors.New(`list the hosts that may receive it, like ["api.example.org"]`)
	case slices.ContainsFunc(c.Hosts, func(r Rule) bool { return r.host == "*" }):
		return ".hosts", errors.New(`"*" would let the agent send the secret anywhere: name the hosts`)
	case max(len(c.Hosts), len(c.Methods), len(c.Paths), len(c.Command)) > maxEntries:
		return "", fmt.Errorf("a list may have at most %d entries", maxEntries)
	case c.Methods != nil && len(c.Methods) == 0:
		return ".methods", errors.New("the list is empty: for every method, leave the key out")
	case c.Paths != nil && len(c.Paths) == 0:
		return ".paths", errors.New("the list is empty: for every path, leave the key out")
	}
	for _, method := range c.Methods {
		if method == "" || strings.Trim(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-") != "" {
			return ".methods", fmt.Errorf(`%.40q is not a method: write it like "GET"`, method)
		}
		if slices.Contains([]string{"TRACE", "TRACK", "CONNECT"}, method) {
			return ".methods", fmt.Errorf("a secret is never sent with %s", method)
		}
	}
	for _, path := range c.Paths {
		if err := urlpath.Check(path); err != nil {
			return ".paths", fmt.Errorf("%.100q is not a path: %w", path, err)
		}
	}
	return "", nil
}
