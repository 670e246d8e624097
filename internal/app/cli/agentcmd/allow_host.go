package agentcmd

import (
	"cmp"
	"net"
	"net/url"
	"strings"

	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/policies"
)

var schemePorts = map[string]string{
	"http": "80", "ws": "80", "https": "443", "wss": "443", "ssh": "22", "git": "9418",
	"postgres": "5432", "postgresql": "5432", "mysql": "3306", "redis": "6379",
}

// ruleFor reads a rule, or takes the host and port from a pasted URL or git remote. An error never quotes a URL,
// which may hold a password.
func ruleFor(text string) (policies.Rule, error) {
	text = strings.TrimSpace(text)
	if _, err := portNumber(strings.TrimPrefix(text, ":")); err == nil {
		return policies.Rule{}, exit.Usagef("%s is only a port: for this machine's, write localhost:%s",
			text, strings.TrimPrefix(text, ":"))
	}
	switch login, remote, hasLogin := strings.Cut(text, "@"); {
	case strings.Contains(text, "://"):
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" {
			return policies.Rule{}, exit.Usagef("cannot find a host in that URL: write HOST or HOST:PORT")
		}
		scheme := u.Scheme[strings.LastIndexByte(u.Scheme, '+')+1:] // as in git+ssh and sparse+https
		port := cmp.Or(u.Port(), schemePorts[scheme])
		if port == "" {
			return policies.Rule{}, exit.Usagef("cannot tell the port of that URL: write %.253s:PORT", u.Hostname())
		}
		text = net.JoinHostPort(u.Hostname(), port)
	case hasLogin:
		host, path, _ := strings.Cut(remote, ":")
		if strings.Contains(login, ":") || strings.Trim(path, "0123456789") == "" || strings.Contains(path, "@") {
			return policies.Rule{}, exit.Usagef("a network rule has no user: write HOST or HOST:PORT")
		}
		text = net.JoinHostPort(host, schemePorts["ssh"])
	}
	rule, err := policies.ParseRule(text)
	if err != nil {
		return policies.Rule{}, exit.Usagef("%v", err)
	}
	return rule, nil
}
