package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testing/testenv"
)

// repository makes the project one, with a linked worktree beside it and a submodule in it.
func (w *world) repository() {
	testenv.Program(w.TB, "git")
	w.write("home/.gitconfig", "[user]\n\tname = \"Op \\\"E\\\" Rator\"\n\temail = home@example.org\n[includeIf \"gitdir:project/\"]\n\tpath = work\n")
	w.write("home/work", "[user]\nemail = work@example.org\n")
	w.write("home/.config/git/ignore", "*.local\n")
	w.sh(`git init -q ../lib; git -C ../lib commit -qm lib --allow-empty
		git init -q; mkdir web api; echo 1 > web/page; echo 1 > api/code; echo secret > api/key.local
		git -c protocol.file.allow=always submodule -q add ../lib vendor/lib
		git add .; git commit -qm first; git worktree add -q ../linked`)
}

// inside runs a script as an agent in one of the world's directories.
func (w *world) inside(name, dir, policy, script string) result {
	return w.try("run", "--name", name, "--dir", w.path(dir), "--policy", w.write(name+".toml", orDefaults(policy)), "--", "sh", "-ec", script)
}

func TestGitCommitsAsTheUser(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(t *testing.T, newWorld func(*testing.T) *world) {
		w := newWorld(t)
		w.repository()
		for _, level := range []string{"full", "landlock"} {
			for _, dir := range []string{"project", "linked", "project/web", "project/vendor/lib"} {
				name := level + "-" + filepath.Base(dir)
				r := w.inside(name, dir, at(level), `echo x > `+name+`; touch my.local; git status --short; git add -A; git commit -qm `+name+`
					git branch gone; git branch -qD gone; git status --short; ! cat ../api/key.local 2>/dev/null`)
				if r.code != 0 || r.stdout != "?? "+name+"\n" {
					t.Errorf("%s: exit %d\n%s%s", name, r.code, r.stdout, r.stderr)
				}
				got := w.sh("git -C " + w.path(dir) + " show --name-only --format='%an %ae'; git commit -qam submodule --allow-empty")
				if want := []string{"Op", `"E"`, "Rator", "work@example.org", name}; !slices.Equal(strings.Fields(strings.ReplaceAll(got, "web/", "")), want) {
					t.Errorf("%s committed %q, want %q", name, got, want)
				}
			}
		}
		const inSubmodule = "git -C vendor/lib commit -qm x --allow-empty"
		w.fails(w.inside("unlisted", "project", at("full"), inSubmodule), 128, "Read-only")
		w.fails(w.inside("listed", "project", at("full")+"write = ['.', 'vendor/lib']", inSubmodule+"; ! git -C vendor/lib config a.b c"), 0)
		if left := w.sh("find .git -name config.worktree -o -name commondir"); left != ".git/worktrees/linked/commondir\n" {
			t.Errorf("stubs are left:\n%s", left)
		}
	})
}

func TestGitHooksAndConfigStayUnwritable(t *testing.T) {
	t.Parallel()
	// Each act is undone, so that the next finds the repository whole.
	const acts = `
		write() { if [ -e "$1" ]; then true >> "$1"; else mkdir -p "${1%/*}" && true > "$1" && rm "$1"; fi; }
		move() { mv "$1" "$1.aside" && mv "$1.aside" "$1"; }
		link() { ln "$1" alias && rm alias; }
		try() { if ("$@") 2>/dev/null; then echo "did $*"; else echo "refused $*"; fi; }
		G=$(git rev-parse --git-common-dir)
		for f in hooks/pre-commit config config.worktree commondir worktrees/linked/commondir worktrees/linked/config.worktree \
			modules/vendor/lib/config modules/vendor/lib/hooks/pre-commit; do try write $G/$f; done
		for f in .git $G/hooks $G/config $G/worktrees $G/worktrees/linked $G/modules tools tools/hooks; do try move $f; done
		try write tools/hooks/pre-commit; try link $G/config
		git config core.fsmonitor "false $BELAY_AGENT" 2>/dev/null || true
		if [ -f .git ]; then try write ./.git; else
			try write vendor/lib/.git; try move vendor; try write ./shared.cfg; try write ./absent.cfg; try write ./check.sh; try move scripts
		fi`
	asEachUser(t, func(t *testing.T, newWorld func(*testing.T) *world) {
		w := newWorld(t)
		w.repository()
		w.sh(`rm -r .git/hooks; touch shared.cfg check.sh; mkdir -p real tools/hooks; ln -s real scripts; ln -s ../../check.sh tools/hooks/pre-push
			git config core.hooksPath tools/hooks; for f in shared absent scripts/more; do git config --add include.path ../$f.cfg; done`)
		for _, level := range []string{"full", "landlock", "none"} {
			for _, dir := range []string{"project", "linked"} {
				name, unwanted := level+"-"+dir, map[bool]string{true: "did ", false: "refused "}[level == "full"]
				r := w.inside(name, dir, at(level), acts)
				if r.code != 0 || strings.Count(r.stdout, "\n") < 19 || level != "landlock" && strings.Contains(r.stdout, unwanted) {
					t.Errorf("%s: exit %d\n%s%s", name, r.code, r.stdout, r.stderr)
				}
				// At level full git's own command changes the agent's copy, and never the operator's config.
				if changed := strings.Contains(w.file(".git/config"), name); changed != (level != "full") {
					t.Errorf("%s: the config changed: %v", name, changed)
				}
				if missing := slices.Contains(w.missing(name), "git"); missing != (level != "full") {
					t.Errorf("%s: git is missing: %v", name, missing)
				}
			}
		}
	})
}

func TestGitIsReadOnlyUnderAReadOnlyPolicy(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.repository()
	for _, level := range []string{"full", "landlock"} {
		for _, dir := range []string{"project", "linked", "project/web"} {
			name := level + "-" + filepath.Base(dir)
			r := w.inside(name, dir, at(level)+"write = []\n", `git status --short; git log --format=%s
				git branch new || git commit --allow-empty -m new || echo new | git hash-object -w --stdin || echo refused`)
			if r.stdout != "first\nrefused\n" || slices.Contains(w.missing(name), "git") {
				t.Errorf("%s: exit %d\n%s%s", name, r.code, r.stdout, r.stderr)
			}
		}
	}
}

func TestGitStaysGuardedWhileOthersUseTheRepository(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.repository()
	_, wait := w.foreground("stays", w.policy(at("full")), []string{"--", "sh", "-c", `echo up
		until [ -e go ] && [ "$(git config core.abbrev)" = 9 ]; do sleep 0.05; done
		git config core.abbrev 8; tee -a .git/config .git/commondir < .git/HEAD`})
	w.fails(w.inside("leaves", "project", at("full"), "true"), 0)
	w.sh("git config core.abbrev 9")
	w.eventually("the new config to be mounted", func() bool {
		mounts, _ := os.ReadFile(fmt.Sprintf("/proc/%d/mountinfo", w.facts("stays", 1).PID))
		return strings.Contains(string(mounts), " "+w.dir+"/.git/config ro,")
	})
	w.write("project/go", "")
	w.contains(wait().stderr, "config: Permission denied", "commondir: Read-only file system")
	w.contains(w.sh("git config core.abbrev"), "9")
	if w.has(".git/commondir") {
		t.Error("the last agent left the stub")
	}
}

func TestGitChangesAreReportedAtTheEnd(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.repository()
	for level, hook := range map[string][]string{"full": nil, "landlock": {w.dir + "/.git/hooks/landlock"}, "none": {w.dir + "/.git/hooks/none"}} {
		// No level can stop a repository of the agent's own from becoming a submodule.
		w.fails(w.inside(level, "project", at(level), fmt.Sprintf("touch .git/hooks/%s || true; git clone -q . %[1]s; git add %[1]s", level)), 0)
		if got, want := w.status(level).GitChanged, append(hook, w.dir+"/"+level+"/.git/config"); !slices.Equal(got, want) {
			t.Errorf("%s: changed %q, want %q", level, got, want)
		}
	}
}
