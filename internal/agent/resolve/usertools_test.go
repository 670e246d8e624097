package resolve

import (
	"maps"
	"slices"
	"testing"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

func TestToolsAndCachesFollowThePolicy(t *testing.T) {
	root := fspath.Real(t.TempDir())
	tree(t, root, map[string]string{
		"project/x": "", "private/x": "", "home/.npmrc": "save-exact=true\n", "home/.npm/_cacache/x": "", "home/mods/x": "",
		"config/belay/policy.toml": "[sandbox]\ntools = ['npm', 'go']\ncaches = ['npm', 'go']\n",
	})
	for name, value := range map[string]string{
		"HOME": "/home", "XDG_CONFIG_HOME": "/config", "GOMODCACHE": "/home/mods", "GOCACHE": "/none", "GOENV": "/none",
		"NPM_CONFIG_CACHE": "/home/.npm",
	} {
		t.Setenv(name, root+value)
	}
	state := statedir.Dir(root + "/state")
	has := func(r spec.Resolved, s spec.Secrets, err error, tools []string, caches ...string) {
		t.Helper()
		var paths []string
		for _, cache := range r.View.Caches {
			paths = append(paths, cache.Path[len(root):])
		}
		if got := slices.Sorted(maps.Keys(s.Tools)); err != nil || !slices.Equal(got, tools) || !slices.Equal(paths, caches) {
			t.Errorf("got %q and %q (%v), want %q and %q", got, paths, err, tools, caches)
		}
	}
	both := []string{"go", "npm"}

	// This is how a team sends a policy to another host. Its variables cannot choose a cache.
	const text = "extends = 'default'\nmanage.tools = ['spawn']\n"
	c, secrets, err := Capture(Spec{
		Name: "pm", Command: []string{"sh"}, Dir: root + "/project", Substrate: "builtin",
		Rules: new(policies.Default()), RulesText: text, Env: []string{"GOMODCACHE=" + root + "/private"},
	}, state)
	has(c.Resolved, secrets, err, both, "/home/mods", "/home/.npm/_cacache")

	// A manager's agent and a restart get what the launch found, or less.
	t.Setenv("GOMODCACHE", root+"/private")
	order := spec.DelegateRequest{Name: "dev", Command: []string{"sh"}, Dir: root + "/project"}
	r, s, err := Delegate(c.Resolved, order, secrets, state)
	has(r, s, err, both, "/home/mods", "/home/.npm/_cacache")
	order.Policy = new("sandbox.caches = ['go']\n")
	r, s, err = Delegate(c.Resolved, order, secrets, state)
	has(r, s, err, nil, "/home/mods")
	order.Policy = new("extends = 'default'\nsandbox.hide = ['~/mods/private*']\n")
	r, s, err = Delegate(c.Resolved, order, secrets, state)
	has(r, s, err, both, "/home/.npm/_cacache")
	order.Policy = new("extends = 'default'\nsandbox.caches = ['~/.ssh']\n")
	if _, _, err := Delegate(c.Resolved, order, secrets, state); err == nil {
		t.Error("a manager passed on a cache that it lacks")
	}
	tighter := c.Policy
	tighter.Sandbox.Tools, tighter.Sandbox.Caches = []string{"npm"}, []string{"go"}
	r, s, err = Rebuild(c.Resolved, tighter, secrets, state, false)
	has(r, s, err, []string{"npm"}, "/home/mods")
}
