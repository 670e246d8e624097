package resolve

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

func TestWhatWidensAClone(t *testing.T) {
	grants := func(name string, edit func(*spec.Clone)) spec.Grants {
		c := &spec.Clone{Repo: "/shop", Path: "/state/" + name + "/shop", Sub: ".", Copy: []string{"deps"}, Setup: "make"}
		edit(c)
		view := spec.View{Dir: c.Path, Write: []string{c.Path}, Read: []string{c.Borrowed()}}
		return spec.Grants{Clone: c, View: view, Check: spec.Check{Command: "make test"}}
	}
	same := func(*spec.Clone) {}
	last := grants("a", same)
	plain := spec.Grants{Check: last.Check, View: spec.View{
		Dir: "/shop", Write: []string{"/shop"}, Guards: []spec.Guard{{Path: "/shop/.git/hooks"}},
	}}
	for _, k := range []struct {
		last, next spec.Grants
		want       string
	}{
		{last, grants("b", func(c *spec.Clone) { c.Copy, c.Base = []string{"deps/x"}, "next" }), ""},
		{plain, last, ""},
		{last, plain, spec.ChangeClone},
		{last, grants("a", func(c *spec.Clone) { c.Copy = []string{".env"} }), spec.ChangeCopy},
		{last, grants("a", func(c *spec.Clone) { c.Setup = "true" }), spec.ChangeSetup},
		{last, grants("a", func(c *spec.Clone) { c.Repo = "/bank" }), "dir write"},
	} {
		var keys []string
		for _, change := range k.next.Wider(k.last) {
			keys = append(keys, change.Key)
		}
		if got := strings.Join(keys, " "); got != k.want {
			t.Errorf("%+v is wider by %q, and not by %q", k.next.Clone, got, k.want)
		}
	}
}

func TestACloneIsResolvedBeforeItExists(t *testing.T) {
	root := fspath.Real(t.TempDir())
	repo := root + "/home/shop"
	tree(t, root, map[string]string{
		"home/shop/web/agent": "#!/bin/sh\n", "home/shop/web/docs/x": "", "home/shop/.env": "", "home/shop/bin/x": "",
		"home/.gitconfig": "[includeIf \"gitdir:~/shop/\"]\npath = work\n", "home/work": "[user]\nname = AtWork\n",
	})
	t.Setenv("HOME", root+"/home")
	t.Setenv("XDG_CONFIG_HOME", root+"/config")
	const commit = "cd $0; git init -q; git add web; git -c user.email=a@example.org commit -qm one"
	if out, err := exec.Command("sh", "-ec", commit, repo).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Setenv("PATH", repo+"/bin:/usr/bin:/bin")
	state := statedir.Dir(root + "/state")
	policy := policies.Default()
	policy.Sandbox.Read, policy.Sandbox.Hide = []string{"docs"}, []string{"~/**/.env"}
	request := Spec{Name: "dev", Command: []string{"./agent"}, Dir: repo + "/web", Rules: &policy, Substrate: "builtin"}
	request.Clone = true
	r, secrets, err := Capture(request, state)
	if err != nil {
		t.Fatal(err)
	}
	check := func(what string, r spec.Resolved, s spec.Secrets, top string) {
		v := r.View
		for fact, holds := range map[string]bool{
			"works in the clone":      v.Dir == top+"/web" && r.Program == top+"/web/agent",
			"writes only its folder":  v.Writable(top+"/web/x") && !v.Writable(top+"/x") && !v.Writable(top+"/web/docs"),
			"owns its git directory":  v.Writable(top+"/.git/hooks") && len(v.Guards) == 0,
			"reads the rest":          v.Exposes(top+"/x") && v.Exposes(r.Clone.Borrowed()) && !v.Exposes(top+"/.env"),
			"does not see the user's": !v.Shows(repo+"/web") && !v.Shows(repo+"/.git"),
			"finds the clone's tools": strings.HasPrefix(s.Agent["PATH"], top+"/bin:"),
			"has the user's identity": strings.Contains(v.HomeFiles[".gitconfig"], "AtWork"),
			"has its scope in it":     slices.Equal(r.Scope, []string{top + "/web"}),
			"has no clone yet":        !fspath.Exists(top),
		} {
			if !holds {
				t.Errorf("%s: it is not so that the agent %s: %+v", what, fact, v)
			}
		}
	}
	top := state.Agent("dev").Clone() + "/shop"
	check("at first", r.Resolved, secrets, top)
	moved, movedSecrets := r.WithCloneAt(root+"/landing", secrets)
	check("in another folder", moved, movedSecrets, root+"/landing/shop")

	edited := policy
	edited.Sandbox.Hide = append(slices.Clone(policy.Sandbox.Hide), "secret")
	rebuilt, rebuiltSecrets, err := Rebuild(r.Resolved, edited, secrets, state, false)
	if err != nil || rebuilt.View.Exposes(top+"/web/secret") {
		t.Fatalf("after an edit: %v", err)
	}
	check("after an edit", rebuilt, rebuiltSecrets, top)

	order := spec.DelegateRequest{Name: "aide", Dir: r.View.Dir, Command: []string{"sh"}}
	order.Policy = new("[sandbox]\nwrite = []")
	aide, _, err := Delegate(r.Resolved, order, secrets, state)
	if err != nil || aide.Clone != nil || aide.View.Dir != r.View.Dir || aide.View.Writable(top+"/.git") {
		t.Errorf("its own agent has %+v: %v", aide.View, err)
	}

	request.Copy = []string{"../.env"}
	if _, _, err := Capture(request, state); err == nil || !strings.Contains(err.Error(), "hidden") {
		t.Errorf("copying a hidden file: %v", err)
	}
}
