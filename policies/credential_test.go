package policies

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

func TestCredentialsAreReadAndStored(t *testing.T) {
	p := parse(t, `
[credentials.git-host]
command = "pass show git"
hosts = ["git.example.org"]
methods = ["get", "POST"]
paths = ["/me/*.git"]
[credentials.listed]
command = ["pass", "show"]
variable = "OTHER"
hosts = ["localhost:4873", "a.example.org:8080", "a.example.org:8443"]
[credentials.api]
env = "API_TOKEN"
hosts = ["*.example.org"]`)
	for name, want := range map[string]string{
		"git-host": `GIT_HOST: the output of ["sh" "-c" "pass show git"] to [git.example.org], methods [GET POST], paths ["/me/*.git"]`,
		"listed":   `OTHER: the output of ["pass" "show"] as $OTHER to [127.0.0.1:4873 a.example.org:8080 a.example.org:8443]`,
		"api":      `API_TOKEN: $API_TOKEN to [*.example.org]`,
	} {
		if c := p.Credentials[name]; fmt.Sprint(c.AgentVariable(name), ": ", c) != want {
			t.Errorf("%s is %s: %s", name, c.AgentVariable(name), c)
		}
	}
	var stored Policy
	if data, err := json.Marshal(p); err != nil || json.Unmarshal(data, &stored) != nil || !reflect.DeepEqual(stored, p) {
		t.Errorf("through JSON it became %+v (%v)", stored, err)
	}
	if text, err := toml.Marshal(p); err != nil || !reflect.DeepEqual(parse(t, string(text)).Credentials, p.Credentials) {
		t.Errorf("through TOML it became %s (%v)", text, err)
	}
	api, listed := p.Credentials["api"], p.Credentials["listed"]
	if !api.GoesTo("A.example.org", 443, true) || api.GoesTo("a.example.org", 80, false) || api.GoesTo("example.org", 443, true) ||
		!listed.GoesTo("localhost", 4873, false) || !listed.GoesTo("a.example.org", 8080, false) || listed.GoesTo("a.example.org", 8443, false) {
		t.Error("a secret goes to the wrong place")
	}
}

func TestWrongCredentials(t *testing.T) {
	const ok = "env = 'T'\nhosts = ['a.org']\n"
	for text, want := range map[string]string{
		"hosts = ['a.org']":                               "p.toml:1: credentials.x: set either env",
		ok + "command = 'x'":                              "set either env",
		"env = 'T=hunter2'":                               "p.toml:2: credentials.x.env: write the name",
		"env = 'T'":                                       "list the hosts",
		"env = 'T'\nhosts = ['*']":                        "anywhere",
		"command = ''":                                    "p.toml:2: a command is empty",
		ok + "methods = []":                               "p.toml:4: credentials.x.methods: the list is empty",
		ok + "methods = ['trace']":                        "never sent with TRACE",
		ok + "paths = ['v1']":                             `start it with "/"`,
		ok + "paths = ['/v1/../x']":                       `it has ".."`,
		ok + "path = ['/v1']":                             `unknown key "credentials.x.path"`,
		ok + "[sandbox]\nenv = ['T']":                     "p.toml:5: sandbox.env: T belongs to credentials.x",
		ok + "[credentials.t]\ncommand = 'x'\n" + ok[10:]: "credentials.t has T too",
	} {
		_, err := Parse("p.toml", []byte("[credentials.x]\n"+text))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestAnEditOfACredentialIsWiderUnlessItOnlyNarrows(t *testing.T) {
	const host = "env = 'T', hosts = ['a.org']"
	for _, c := range []struct {
		old, edit string
		wider     bool
	}{
		{host, host, false},
		{host, host + ", methods = ['GET'], paths = ['/v1']", false},
		{host, "env = 'T', hosts = ['a.org:443']", false},
		{host, "env = 'T', hosts = ['a.org:80']", true},
		{host, "env = 'T', hosts = ['a.org', 'b.org']", true},
		{host, "env = 'U', hosts = ['a.org']", true},
		{"command = 'a', hosts = ['a.org']", "command = 'a; b', hosts = ['a.org']", true},
		{host + ", methods = ['GET']", host, true},
		{host + ", methods = ['GET']", host + ", methods = ['PUT']", true},
		{host + ", paths = ['/v1/*']", host + ", paths = ['/v1/a*/b']", false},
		{host + ", paths = ['/v1/a*']", host + ", paths = ['/v1/*']", true},
		{host + ", paths = ['/v1']", host + ", paths = ['/v10']", true},
	} {
		old, edit := parse(t, "credentials.x = {"+c.old+"}"), parse(t, "credentials.x = {"+c.edit+"}")
		if wider := old.Wider(edit); (len(wider) > 0) != c.wider {
			t.Errorf("from %s to %s, wider is %v", c.old, c.edit, wider)
		}
		both := old.Tighter(edit)
		if len(old.Wider(both))+len(edit.Wider(both)) > 0 {
			t.Errorf("%s and %s gave %v", c.old, c.edit, both.Credentials)
		}
		if len(Default().Wider(old)) != 1 || len(old.Wider(Default())) != 0 {
			t.Errorf("adding or removing %s is judged wrongly", c.old)
		}
	}
}
