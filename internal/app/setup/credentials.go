package setup

import (
	"net"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agent/usertools"
	"github.com/belay/belay/internal/base/tomledit"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/policies"
)

// A login is one use of a secret. Those with the same name become one credential.
type login struct {
	name, source string
	// args make "belay setup secret" print it. variable, if set, is where the user's tools expect it.
	args     []string
	variable string
	site     site
	// pushes is set for a git remote. A registry's login only fetches.
	pushes bool
}

func registryLogin(tool string, secret usertools.Secret) login {
	l := login{name: secret.Name, source: secret.Source, args: []string{tool, secret.Name}, variable: secret.Env}
	if secret.Env != "" {
		l.source = "$" + secret.Env
	}
	l.site, _ = parseSite(secret.URL.String(), hasLogin)
	return l
}

// netrcLogins proposes each machine of the user's netrc that is a registry or a remote. The others stay out.
func (m *machine) netrcLogins(p *Proposal, sites []site) (logins []login) {
	for _, secret := range m.found[usertools.Netrc].Secrets {
		before := len(logins)
		for _, s := range sites {
			named := strings.EqualFold(secret.URL.Host, s.Hostname()) || strings.EqualFold(secret.URL.Host, s.Host)
			if named && strings.HasPrefix(s.Scheme, "http") {
				l := registryLogin(usertools.Netrc, secret)
				l.site, l.pushes = s, s.role == remote
				logins = append(logins, l)
			}
		}
		if len(logins) > before {
			p.grant(Grant{Key: "sandbox.tools", Value: usertools.Netrc, Why: secret.Source})
			continue
		}
		p.leave(spec.LeftOut{
			Kind: spec.LeftOutCredential, Subject: secret.URL.Host + " in " + secret.Source,
			Reason: "it is not one of your registries or remotes",
		})
	}
	return logins
}

// credentials returns the grants that make up a credential for each name.
func credentials(logins []login) (grants []Grant) {
	logins = slices.DeleteFunc(logins, func(l login) bool { return l.site.URL == nil })
	for _, l := range logins {
		hasUse := func(pushes bool) bool {
			return slices.ContainsFunc(logins, func(other login) bool { return other.name == l.name && other.pushes == pushes })
		}
		host, _ := policies.ParseRule(l.rule()) // parseSite has checked it
		c := policies.Credential{
			Command: slices.Concat([]string{"belay", "setup", SecretCommand}, l.args), Variable: l.variable,
			Hosts: []policies.Rule{host},
		}
		if !hasUse(true) {
			c.Methods = []string{"GET", "HEAD"} // so that the agent cannot publish
		}
		if !hasUse(false) {
			c.Paths = []string{ownerOf(l.site)}
		}
		grants = append(grants, grantsOf(l.name, c, l.source)...)
	}
	return grants
}

// rule names the port if the user's own tool sends the secret without TLS, since a credential needs that.
func (l login) rule() string {
	if l.site.Scheme == "http" {
		return net.JoinHostPort(l.site.Hostname(), l.site.port())
	}
	return l.site.rule()
}

func tomlList(words []string) string {
	var quoted []string
	for _, word := range words {
		quoted = append(quoted, tomledit.Quote(word))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// grantsOf returns the grants that make up a credential.
func grantsOf(name string, c policies.Credential, source string) (grants []Grant) {
	table := "credentials." + name + "."
	set := func(key, value, why string) {
		grants = append(grants, Grant{Key: table + key, Value: value, Why: why, whole: true})
	}
	if c.Env != "" {
		set("env", tomledit.Quote(c.Env), "from $"+c.Env)
	} else {
		set("command", tomlList(c.Command), "from "+source)
	}
	if c.Variable != "" {
		set("variable", tomledit.Quote(c.Variable), "")
	}
	for _, host := range c.Hosts {
		grants = append(grants, Grant{Key: table + "hosts", Value: host.String()})
	}
	if c.Methods != nil {
		set("methods", tomlList(c.Methods), "")
	}
	for _, path := range c.Paths {
		grants = append(grants, Grant{Key: table + "paths", Value: path})
	}
	return grants
}
