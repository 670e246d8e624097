package agentcmd

import (
	"testing"
)

var typedHosts = map[string]string{
	"PKG.Example.ORG.":                        "pkg.example.org",
	"*.example.org":                           "*.example.org",
	"::1":                                     "::1",
	"[::1]:5432":                              "[::1]:5432",
	"https://me:hunter2@Pkg.example.org/a?b":  "pkg.example.org:443",
	"http://localhost:3000/":                  "127.0.0.1:3000",
	"sparse+https://[2001:db8::1]/index/":     "[2001:db8::1]:443",
	"git@example.org:me/app.git":              "example.org:22",
	"postgres://me:hunter2@db.example.org/db": "db.example.org:5432",
	"amqp://me:hunter2@example.org":           "cannot tell the port of that URL: write example.org:PORT",
	"https://me:hunter2/x@example.org":        "cannot find a host in that URL: write HOST or HOST:PORT",
	"me:hunter2@example.org:5432":             "a network rule has no user: write HOST or HOST:PORT",
	"me@example.org:2222":                     "a network rule has no user: write HOST or HOST:PORT",
	"5432":                                    "5432 is only a port: for this machine's, write localhost:5432",
}

func TestAllowTakesHostsAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	for text, want := range typedHosts {
		rule, err := ruleFor(text)
		got := rule.String()
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}
