package resolve

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

func TestCredentialsAreOnlyNarrowedForADelegateAndKeptAtARestart(t *testing.T) {
	const secret, api = "the-secret-value", "[credentials.api]\nenv = 'API_TOKEN'\nhosts = ['example.org']\n"
	root := fspath.Real(t.TempDir())
	tree(t, root, map[string]string{"project/x": ""})
	t.Setenv("HOME", root+"/home")
	t.Setenv("API_TOKEN", secret)
	dir := statedir.Dir(root + "/state")
	parse := func(text string) policies.Policy {
		p, err := policies.Parse("policy", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	launch := func(policy string) (spec.Resolved, spec.Secrets) {
		r, s, err := Capture(Spec{Name: "pm", Command: []string{"cat"}, Dir: root + "/project", Rules: new(parse(policy)), Substrate: "builtin"}, dir)
		if err != nil {
			t.Fatal(err)
		}
		return r.Resolved, s
	}
	// outcome says who has the secret.
	outcome := func(r spec.Resolved, s spec.Secrets, err error) string {
		if strings.Contains(fmt.Sprint(s.All(), spec.Canonical(r), err), secret) {
			return "shown"
		}
		return fmt.Sprint("held: ", s.Credentials["API_TOKEN"] == secret && s.Redact(secret) == "[$API_TOKEN]", " ", err)
	}
	plain, plainSecrets := launch("sandbox.env = ['API_TOKEN']")
	manager, secrets := launch(api + "paths = ['/v1']")
	t.Setenv("API_TOKEN", "")

	for policy, want := range map[string]string{
		api + "paths = ['/v1/issues']": "held: true <nil>",
		"extends = 'workspace'":        "held: false <nil>",
		api:                            "wider than your own",
		"sandbox.env = ['API_TOKEN']":  "wider than your own",
		"credentials.api = {command = 'id', hosts = ['example.org'], paths = ['/v1']}": "wider than your own",
	} {
		request := spec.DelegateRequest{Name: "dev", Dir: root + "/project", Command: []string{"cat"}, Policy: &policy}
		if got := outcome(Delegate(manager, request, secrets, dir)); !strings.Contains(got, want) {
			t.Errorf("a delegate with %q: %s", policy, got)
		}
	}
	request := spec.DelegateRequest{Name: "dev", Dir: root + "/project", Command: []string{"cat"}, Env: []string{"API_TOKEN"}}
	if got := outcome(Delegate(manager, request, secrets, dir)); !strings.Contains(got, "cannot set API_TOKEN") {
		t.Errorf("a delegate that asks for the variable: %s", got)
	}

	for policy, want := range map[string]string{
		api: "held: true <nil>", "sandbox.write = []\n" + api: "held: true <nil>", "extends = 'workspace'": "held: false <nil>",
	} {
		if got := outcome(Rebuild(manager, parse(policy), secrets, dir, true)); got != want {
			t.Errorf("a restart with %q: %s", policy, got)
		}
	}
	t.Setenv("API_TOKEN", secret)
	if got := outcome(Rebuild(plain, parse(api), plainSecrets, dir, true)); got != "held: true <nil>" {
		t.Errorf("a plain variable that became a credential: %s", got)
	}
}
