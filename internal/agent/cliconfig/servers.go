package cliconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// SecretTool stands for a tool's name in the "belay setup secret" that prints a [HeaderSecret]. A credential in the
// policy runs that, so that the secret stays in the user's own file.
const SecretTool = "mcp"

var notInName = lazy.Regexp(`[^a-z0-9]+`)

// server filters an MCP server. It returns nil for one that cannot work without a secret in the sandbox.
func (f filter) server(k key, table object) (kept object) {
	name := k[len(k)-1]
	switch {
	case name == "belay" || redact.HoldsToken(name): // the agent gets its own belay
		return nil
	case isCommand(table["command"]):
		kept = f.runnable(k, table)
		f.passVariables(kept, table)
	case addressOf(table) != "":
		kept = f.httpServer(k, table)
	default:
		return f.table(k, table)
	}
	if kept != nil {
		addNew(&f.found.Carried, "MCP server "+name)
	}
	return kept
}

// passVariables lists what a stdio server needs to reach the network, for a harness that passes nothing unasked.
func (f filter) passVariables(kept, original object) {
	listKey := f.profile.Config.PassEnv
	if kept == nil || listKey == "" || f.agent == nil {
		return
	}
	list, _ := kept[listKey].([]any)
	given, _ := original["env"].(object)
	for _, name := range slices.Sorted(maps.Keys(f.agent.env)) {
		if isPlumbing(name) || given[name] != nil {
			list = append(list, name)
		}
	}
	kept[listKey] = list
}

func addressOf(server object) string {
	address, _ := server["url"].(string)
	streaming, _ := server["httpUrl"].(string)
	return cmp.Or(streaming, address)
}

// hostOf returns a server's host and port.
func hostOf(server object) (host policies.Rule, err error) {
	u, err := url.Parse(addressOf(server))
	if err != nil || u.Hostname() == "" || strings.Contains(u.Host, "*") {
		return host, errors.New("its URL names no host")
	}
	port := "443"
	if u.Scheme == "http" {
		port = "80"
	}
	return policies.ParseRule(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)))
}

func (f filter) httpServer(k key, table object) object {
	host, err := hostOf(table)
	if redact.HoldsToken(addressOf(table)) {
		f.drop(k, "its URL holds a secret", "send the secret in a header, and run belay setup")
		return nil
	} else if err != nil {
		f.drop(k, "its URL names no host", "")
		return nil
	}
	rest := maps.Clone(table)
	maps.DeleteFunc(rest, func(name string, _ any) bool { return isHeaders(name) })
	kept := f.table(k, rest)
	complete := true
	for name, v := range table {
		if headers, ok := v.(object); ok && isHeaders(name) {
			kept[name], ok = f.headers(k[len(k)-1], host, headers)
			complete = complete && ok
		}
	}
	for _, variable := range namedVariables(table) {
		complete = f.needVariable(variable, host) && complete
	}
	if !complete {
		fix := "export the variables that it names, if any, and run belay setup"
		if len(k) > 2 {
			fix = "move it from the project's servers to your own, and run belay setup"
		}
		f.drop(k, "it needs a credential that the policy does not have", fix)
		return nil
	}
	if table["enabled"] == false || table["disabled"] == true {
		return kept
	}
	if f.agent == nil {
		addNew(&f.found.Hosts, host)
	} else if !f.reaches(host) {
		f.leave("the host of the MCP server "+k[len(k)-1], "the policy does not allow "+host.String(),
			fmt.Sprintf("add %q to allow under [network]", host))
	}
	return kept
}

func (r *reader) reaches(host policies.Rule) bool {
	allowed := policies.Policy{Network: r.agent.Network(r.agent.Policy)}
	return len(allowed.Wider(policies.Policy{Network: policies.Network{Allow: []policies.Rule{host}}})) == 0
}

// namedVariables returns the variables from which codex fills a server's headers.
func namedVariables(server object) (names []string) {
	if name, ok := server["bearer_token_env_var"].(string); ok {
		names = append(names, name)
	}
	headers, _ := server["env_http_headers"].(object)
	for _, name := range headers {
		names = append(names, fmt.Sprint(name))
	}
	return names
}

// headers puts a credential's placeholder in the place of each secret. It reports false if one is missing.
func (f filter) headers(server string, host policies.Rule, headers object) (kept object, complete bool) {
	kept, complete = object{}, true
	for _, header := range slices.Sorted(maps.Keys(headers)) {
		value := fmt.Sprint(headers[header])
		if variables, only := variablesIn(value); only {
			for _, variable := range variables {
				complete = f.needVariable(variable, host) && complete
			}
		} else if !isPlainHeader(header, value) {
			scheme, _ := cutScheme(value)
			placeholder, ok := f.needSecret(server, header, host)
			complete = complete && ok && !strings.HasPrefix(value, "!") && !strings.Contains(value, "{file:")
			value = scheme + placeholder
		}
		kept[header] = value
	}
	return kept, complete
}

func isPlainHeader(name, value string) bool {
	ordinary := slices.Contains([]string{"accept", "content-type", "user-agent", "x-mcp-toolsets"}, strings.ToLower(name))
	return ordinary && !redact.HoldsToken(value) || isPlainVariable(strings.ReplaceAll(name, "-", "_"), value)
}

// needVariable reports whether the agent has a variable. A survey asks for it as a credential.
func (r *reader) needVariable(variable string, host policies.Rule) bool {
	if r.agent != nil {
		return r.hasVariable(variable)
	}
	if slices.Contains(r.profile.Env, variable) || os.Getenv(variable) == "" {
		return false
	}
	name := notInName().ReplaceAllString(strings.ToLower(variable), "-")
	credential := r.found.Credentials[name]
	credential.Env = variable
	addNew(&credential.Hosts, host)
	r.found.Credentials[name] = credential
	return true
}

// needSecret returns the placeholder for a header's secret. A survey asks for the credential.
func (f filter) needSecret(server, header string, host policies.Rule) (placeholder string, ok bool) {
	name := strings.ToLower(f.profile.Name + "-mcp-" + server + "-" + header)
	name = fmt.Sprintf("%.64s", notInName().ReplaceAllString(strings.TrimSuffix(name, "-authorization"), "-"))
	if f.agent != nil {
		credential, found := f.agent.Policy.Credentials[name]
		placeholder = f.agent.env[credential.AgentVariable(name)]
		return placeholder, found && placeholder != ""
	}
	f.found.Credentials[name] = policies.Credential{
		Command: policies.Command{"belay", "setup", "secret", SecretTool, f.path, server, header, host.String()},
		Hosts:   []policies.Rule{host},
	}
	return "", true
}

// HeaderSecret returns the secret that a settings file sends in a header to an MCP server, without a scheme such as
// "Bearer". It fails if the server has moved to another host, whose secret must not go to the old one.
func HeaderSecret(ledger trust.Ledger, file, server, header, host string) (string, error) {
	real, err := ledger.Resolve(file)
	var data []byte
	if err == nil {
		data, err = nolink.Read(real, maxSettings)
	}
	var settings object
	if err == nil {
		settings, err = parseSettings(file, data)
	}
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", file, err)
	}
	for _, v := range settings {
		servers, _ := v.(object)
		table, _ := servers[server].(object)
		headers, ok := table["headers"].(object)
		if !ok {
			headers, _ = table["http_headers"].(object)
		}
		value, found := headers[header].(string)
		if now, err := hostOf(table); found && err == nil && now.String() == host {
			_, secret := cutScheme(value)
			return secret, nil
		}
	}
	return "", fmt.Errorf("cannot find the %s header of an MCP server %s at %s in %s", header, server, host, file)
}
