package git

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/testing/testenv"
)

// workshop returns a directory with the repository "main" in it, and a shell that starts there.
func workshop(t *testing.T, initFlags string) (root string, sh func(string) string) {
	testenv.Program(t, "git")
	root = fspath.Real(t.TempDir())
	sh = func(script string) string {
		t.Helper()
		cmd := exec.Command("sh", "-ec", "mkdir -p main; cd main\n"+script)
		cmd.Dir, cmd.Env = root, []string{"PATH=/usr/local/bin:/usr/bin:/bin:/opt/homebrew/bin", "HOME=" + root, "GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, out)
		}
		return string(out)
	}
	sh(`git config --global user.name N; git config --global user.email n@example.org
		git init -q ` + initFlags + `; mkdir web api; touch web/page api/code; git add .; git commit -qm first`)
	return root, sh
}

func share(t *testing.T, dir string) spec.View {
	t.Helper()
	v, _, err := Share(confine.ViewRequest{Dir: dir, Write: []string{dir}}, User{})
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestConfigReadsAsGitReadsIt(t *testing.T) {
	root, sh := workshop(t, "")
	sh(`printf '\357\273\277' > c; cat >> c <<'E'
# [not] a = section
[User] Name = "A \"B\" ; C" D  ; comment
	email=a\
b@example.org` + "\r" + `
[includeIf "gitdir:~/W \"x\"/"]
	path = "two\\words\tapart"
[core.Old]hooksPath =
E`)
	var got strings.Builder
	for s := range settings(string(readStart(root+"/main/c", maxText))) {
		fmt.Fprintf(&got, "%s=%s\n", s.key, s.value)
	}
	if want := sh("git config --list --file c"); got.String() != want {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
}

func TestTheIndexReadsAsGitReadsIt(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		root, sh := workshop(t, "--object-format="+format)
		sh(`touch a ab abc web/` + strings.Repeat("long", 50) + ` x; git add .`)
		for _, change := range []string{"true", "touch later; git add -N later", "git update-index --index-version 4"} {
			want := sh(change + "; git ls-files")
			r, _ := repositoryAt(root + "/main")
			got := ""
			for name := range r.tracked(r.config(User{})) {
				got += string(name) + "\n"
			}
			if got != want {
				t.Errorf("%s, %s: got\n%swant\n%s", format, change, got, want)
			}
		}
	}
}

func TestAPlantedPointerSharesNothing(t *testing.T) {
	root, sh := workshop(t, "")
	sh("git worktree add -q ../linked")
	if !share(t, root+"/linked").Writable(root + "/main/.git/objects") {
		t.Error("a real worktree cannot write objects")
	}
	for i, plant := range []string{
		"echo gitdir: ../main/.git > .git",
		"echo gitdir: ../main/.git/worktrees/linked > .git",
		"ln -s ../main/.git .git",
		"git init -q; echo ../../main/.git > .git/commondir; echo $PWD/.git > .git/gitdir",
		"git init -q; git config include.path ../../main/.git/config; git config core.hooksPath ../main/.git",
	} {
		sh(fmt.Sprintf("mkdir ../%d; cd ../%d; %s", i, i, plant))
		if v := share(t, fmt.Sprintf("%s/%d", root, i)); v.Shows(root + "/main/.git/config") {
			t.Errorf("after %q the agent sees another repository", plant)
		}
	}
}

func TestASubdirectorySeesOnlyWhatIsTracked(t *testing.T) {
	root, sh := workshop(t, "")
	sh("mkdir scratch; touch .env api/key web/draft")
	v := share(t, root+"/main/web")
	for path, want := range map[string]bool{"api/code": true, "web/draft": true, ".git/HEAD": true, ".env": false, "api/key": false, "scratch": false} {
		if v.Exposes(root+"/main/"+path) != want {
			t.Errorf("sees %s: %v", path, !want)
		}
	}
	if v.Writable(root+"/main/api/code") || share(t, root+"/main/scratch").Shows(root+"/main/.git") {
		t.Error("a subdirectory gets too much")
	}
}

func TestChangedNamesWhatWouldRun(t *testing.T) {
	for script, want := range map[string][]string{
		"touch x; git add x; git commit -qm x; git gc -q; git worktree add -q ../w; echo ./ > .git/commondir": nil,
		"echo x > .git/hooks/pre-commit":             {".git/hooks/pre-commit"},
		"chmod +x .git/hooks/post-merge":             {".git/hooks/post-merge"},
		"echo x >> check":                            {"check"},
		"git config core.abbrev 9":                   {".git/config"},
		"echo '[a]' > more":                          {"more"},
		"echo .. > .git/commondir":                   {".git/commondir"},
		"rm .git/HEAD; touch HEAD":                   {"HEAD"},
		"rm .git/config; mkfifo .git/config":         {".git/config"},
		"ln -s /dev/zero .git/config.worktree":       {".git/config.worktree"},
		"ln -s / .git/hooks/all":                     {".git/hooks/all"},
		"truncate -s 100G .git/hooks/post-merge":     {".git/hooks/post-merge"},
		"git config include.path config":             {"", ".git/config"},
		"git clone -q . n; git add n 2>/dev/null":    {"n/.git/config"},
		"cd .git/hooks; seq 1100 | xargs touch":      {".git/hooks"},
		"head -c 90 .git/index > i; mv i .git/index": nil,
	} {
		root, sh := workshop(t, "")
		sh("touch check .git/hooks/post-merge; ln -s ../../check .git/hooks/pre-push; git config include.path ../more")
		var stored run.Fingerprint
		data, _ := json.Marshal(Take(share(t, root+"/main")))
		if err := json.Unmarshal(data, &stored); err != nil {
			t.Fatal(err)
		}
		sh(script)
		got := ChangedSince(stored)
		for i := range got {
			got[i] = strings.TrimPrefix(strings.TrimPrefix(got[i], root+"/main"), "/")
		}
		if !slices.Equal(got, want) {
			t.Errorf("after %q: %.100q, want %q", script, got, want)
		}
	}
}
