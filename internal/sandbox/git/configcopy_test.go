package git

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/base/fspath"
)

func TestOnlyPlainTrackingReachesTheOperatorsConfig(t *testing.T) {
	t.Parallel()
	const track = "c branch.b.remote origin; c branch.b.merge refs/heads/b"
	const tracked = "branch.b.merge=refs/heads/b branch.b.remote=origin"
	for name, c := range map[string]struct{ operator, agent, gained, lost string }{
		"tracking": {agent: track, gained: tracked},
		"a rename": {
			operator: track, agent: "c --rename-section branch.b branch.é",
			gained: "branch.é.merge=refs/heads/b branch.é.remote=origin", lost: tracked,
		},
		"programs":           {agent: "c core.fsmonitor x; c alias.a '!x'; c include.path x; c branch.b.mergeOptions '-s x'; c branch.b.rebase interactive"},
		"a remote":           {agent: "c remote.origin.url x; c remote.origin.pushurl x; c remote.new.url x; c branch.b.remote new; c url.x.insteadOf y"},
		"another remote":     {agent: "c branch.b.remote fork; c branch.c.pushRemote fork; c branch.d.remote ext::x; c branch.e.remote ."},
		"two remotes":        {agent: "c branch.b.remote origin; c --add branch.b.remote fork"},
		"off the fork":       {operator: "c branch.b.remote fork; c branch.c.remote fork", agent: "c branch.b.remote origin; c --remove-section branch.c"},
		"with a pushDefault": {operator: "c remote.pushDefault origin", agent: "c branch.b.remote fork", gained: "branch.b.remote=fork"},
		"onto main":          {operator: "c --global push.default upstream", agent: "c branch.b.remote origin; c branch.b.merge refs/heads/main"},
		"a refspec":          {agent: "c branch.b.merge refs/heads/a:refs/heads/main; c -- branch.c.merge --upload-pack=x"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOperator(t, "git remote add origin ../o; git remote add fork ../f; c() { git config \"$@\"; }\n"+c.operator)
			config := o.openCopy(t.TempDir())
			before := strings.Fields(o.sh("git config --local --list | sort"))
			inode, _ := os.Stat(o.root + "/main/.git/config")
			o.sh(`c() { git config --file '` + config.hostPath + `' "$@"; }; ` + c.agent)
			outcome, err := config.Sync()
			after := strings.Fields(o.sh("git config --local --list | sort"))
			if gained, lost := minus(after, before), minus(before, after); gained != c.gained || lost != c.lost || err != nil {
				t.Errorf("it gained %q and lost %q: %v", gained, lost, err)
			}
			if c.gained == "" && len(outcome.Private) == 0 {
				t.Error("nothing is reported as private")
			}
			if now, _ := os.Stat(o.root + "/main/.git/config"); !os.SameFile(inode, now) {
				t.Error("the config was replaced, which drops its mounts")
			}
		})
	}
}

func minus(a, b []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(a), func(s string) bool { return slices.Contains(b, s) }), " ")
}

func (o operator) openCopy(home string) *ConfigCopy {
	config, err := OpenConfigCopy(o.view("main"), fspath.Real(home))
	if err != nil {
		o.Fatal(err)
	}
	o.Cleanup(func() { _ = config.Close() })
	return config
}

func TestTheCopyFollowsTheOperatorAndKeepsWhatIsTheAgents(t *testing.T) {
	t.Parallel()
	o := newOperator(t, "git remote add origin ../o")
	home := t.TempDir()
	config := o.openCopy(home)
	path := "'" + config.hostPath + "'"
	own := "git config --file " + path + " "
	o.sh(own + "a.mine 1;" + own + "a.both agent;" + own + "branch.b.remote origin; git config a.both operator; git config a.theirs 1")
	o.sh("touch .git/config.lock")
	if _, err := config.Sync(); err == nil {
		t.Error("git's lock was ignored")
	}
	o.sh("rm .git/config.lock")
	o.openCopy(home) // as the next run does
	got := o.sh(own + "--get-regexp '^(a|branch)\\.' | sort; git config branch.b.remote")
	if want := "a.both operator\na.mine 1\na.theirs 1\nbranch.b.remote origin\norigin\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	for _, spoil := range []string{"ln -s ~/main/.env", "mkfifo", "mkdir", "echo [ >"} {
		o.sh("rm -f " + path + "; " + spoil + " " + path)
		o.openCopy(home)
		o.sh("cmp .git/config " + path + "; grep -q PRIVATE .env")
	}
}
