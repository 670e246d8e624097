package resolve

import (
	"testing"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

func TestAManagerPassesOnOnlyItsOwnLogin(t *testing.T) {
	root := fspath.Real(t.TempDir())
	tree(t, root, map[string]string{
		"project/gemini": "#!/bin/sh\n", "project/codex": "#!/bin/sh\n",
		"state/logins/gemini/auth/oauth_creds.json": "a login", "state/logins/codex/auth/auth.json": "a login",
	})
	t.Setenv("HOME", root+"/home")
	t.Setenv("GEMINI_API_KEY", "")
	t.Setenv("CODEX_HOME", root+"/moved")
	dir := statedir.Dir(root + "/state")
	policy, err := policies.Parse("policy", []byte(`
		sandbox.cli_config = ["codex"]
		network.allow = ["*"]
		manage.tools = ["spawn"]`))
	if err != nil {
		t.Fatal(err)
	}
	request := Spec{Name: "pm", Command: []string{"./gemini"}, Dir: root + "/project", Rules: &policy, Substrate: "builtin"}
	manager, secrets, err := Capture(request, dir)
	if err != nil {
		t.Fatal(err)
	}
	for command, want := range map[string][2]string{
		"./gemini": {root + "/state/logins/gemini", ""}, "./codex": {"", root + "/moved"}, "cat": {},
	} {
		order := spec.DelegateRequest{Name: "dev", Dir: root + "/project", Command: []string{command}}
		r, _, err := Delegate(manager.Resolved, order, secrets, dir)
		if got := [2]string{r.Login, r.CLIConfig[".codex"]}; err != nil || got != want {
			t.Errorf("%s gets %q (%v), want %q", command, got, err, want)
		}
	}
}
