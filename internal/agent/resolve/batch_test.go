package resolve

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
)

func TestABatchGivesWhatEachCaptureWould(t *testing.T) {
	root := fspath.Real(t.TempDir())
	repo := root + "/home/shop"
	tree(t, root, map[string]string{
		"home/shop/web/agent": "#!/bin/sh\n", "home/shop/bin/x": "", "home/shop/.env": "",
		"home/bin/claude":    "#!/bin/sh\n",
		"home/.gitconfig":    "[user]\nname = Ada\n",
		"home/shop/own.toml": "[sandbox]\nhide = ['**/.env']\nwrite = ['web']\n",
	})
	t.Setenv("HOME", root+"/home")
	t.Setenv("XDG_CONFIG_HOME", root+"/config")
	t.Setenv("ANTHROPIC_API_KEY", "sk-ant-dummy-dummy")
	const commit = "cd $0; git init -q; git add web; git -c user.email=a@example.org commit -qm one"
	if out, err := exec.Command("sh", "-ec", commit, repo).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Setenv("PATH", repo+"/bin:"+root+"/home/bin:/usr/bin:/bin")
	batch := Batch{State: statedir.Dir(root + "/state")}
	for _, s := range []Spec{
		{Command: []string{"claude"}, Dir: repo, Check: "make test", MCP: map[string][]string{"docs": {"true"}}},
		{Command: []string{"./agent"}, Dir: repo + "/web", Setup: "make", Copy: []string{"../bin"}},
		{Command: []string{"sh"}, Dir: repo, Policy: repo + "/own.toml", Seat: spec.Seat{Role: "B/DEV"}},
	} {
		s.Clone, s.Substrate = true, "builtin"
		for i, name := range []string{"cart", "cart-2", "a"} {
			s.Name, s.Prompt = name, "Work on "+name
			got, gotSecrets, err := batch.Capture(s)
			want, wantSecrets, wantErr := Capture(s, batch.State)
			if err != nil || wantErr != nil {
				t.Fatal(err, wantErr)
			}
			a, b := spec.Canonical([]any{got.Resolved, gotSecrets}), spec.Canonical([]any{want.Resolved, wantSecrets})
			wanted := strings.Split(b, ",")
			for at, part := range strings.Split(a, ",") {
				if at >= len(wanted) || part != wanted[at] {
					t.Errorf("%s as %s has %s, and not %s", s.Command, name, part, wanted[min(at, len(wanted)-1)])
					break
				}
			}
			if resolved := got.claims.state != ""; resolved != (i == 0) {
				t.Errorf("%s as %s was resolved anew: %v", s.Command, name, resolved)
			}
		}
		s.Prompt = "not UTF-8: \xff"
		if _, _, err := batch.Capture(s); err == nil {
			t.Errorf("%s takes a prompt that is no text", s.Command)
		}
	}
}
