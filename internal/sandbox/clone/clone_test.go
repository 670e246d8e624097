package clone

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/statedir"
)

// A fixture is a folder with a state directory, and a repository named shop that has one commit.
type fixture struct {
	testing.TB
	root  string
	state statedir.Dir
}

func newFixture(t testing.TB, initFlags string) *fixture {
	f := &fixture{TB: t, root: fspath.Real(t.TempDir())}
	f.state = statedir.Dir(f.root + "/state")
	f.must(f.state.Make())
	f.sh(f.root, "git init -q -b main "+initFlags+` shop; cd shop; mkdir src; echo one > src/a; echo .env > .gitignore
		git add .; git commit -qm one`)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) shop() string     { return f.root + "/shop" }
func (f *fixture) store() git.Store { return git.Store(f.state.Repos()) }

func (f *fixture) sh(dir, script string) string {
	f.Helper()
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + f.root, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GIT_AUTHOR_NAME=A", "GIT_AUTHOR_EMAIL=a@example.org", "GIT_COMMITTER_NAME=A", "GIT_COMMITTER_EMAIL=a@example.org",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (f *fixture) expect(dir, script, want string) {
	f.Helper()
	if got := f.sh(dir, script); got != want {
		f.Errorf("%s printed\n%s\nand not\n%s", script, got, want)
	}
}

func (f *fixture) try(dir string, r spec.Request) (spec.Clone, error) {
	c, err := Describe(r, dir, f.state)
	if err == nil {
		c, err = Pin(f.store(), c)
	}
	if err == nil {
		err = Make(f.Context(), f.store(), c, Options{})
	}
	return c, err
}

func (f *fixture) clone(dir string, r spec.Request) spec.Clone {
	f.Helper()
	c, err := f.try(dir, r)
	f.must(err)
	return c
}

func TestACloneOutlivesTheUsersHistory(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	f.sh(f.shop(), `git tag -a v1 -m v1; git branch belay/other; git gc -q; git switch -qc topic
		echo two > src/a; git commit -qam two; echo three > src/a`)
	const listing = "find .git -type f | sort | xargs cksum"
	before := f.sh(f.shop(), listing)
	c := f.clone(f.shop()+"/src", spec.Request{Name: "dev"})
	f.expect(f.shop(), listing, before)
	if changed, err := Uncommitted(t.Context(), f.store(), c); err != nil || !slices.Equal(changed, []string{"src/a"}) {
		t.Errorf("uncommitted: %q, %v", changed, err)
	}
	if c.Onto != "topic" || c.Dir() != c.Path+"/src" {
		t.Errorf("the clone is %+v", c)
	}
	f.expect(c.Folder(), "find .borrowed shop/.git/objects -type f -links 1", "shop/.git/objects/info/alternates")

	f.sh(f.shop(), `git switch -qf main; git branch -qD topic; git reflog expire --expire=now --all
		git gc -q --prune=now; if git cat-file -e `+c.Commit+`; then exit 1; fi`)
	f.expect(c.Path, "git fsck --strict; git status -sb; git log --format=%s; git describe --abbrev=0; cat src/a",
		"## belay/dev\ntwo\none\nv1\ntwo")
	f.expect(c.Path, "git branch --format='%(refname:short)'", "belay/dev\nmain\ntopic")

	later := f.sh(f.shop(), "git commit -q --allow-empty -m later; git rev-parse HEAD")
	f.must(Lend(f.store(), c))
	f.expect(c.Path, "git log -1 --format=%s "+later, "later")
}

func TestKindsOfRepository(t *testing.T) {
	t.Parallel()
	const second = "(cd shop; mkdir big; echo b > big/b; git add .; git commit -qm two); "
	for _, k := range []struct{ name, flags, make, script, want string }{
		{"sha256", "--object-format=sha256", "mv shop user", "git rev-parse --show-object-format", "sha256"},
		{"shallow", "", second + "git clone -q --depth 1 file://$PWD/shop user", "git log --format=%s", "two"},
		{"linked", "", "git -C shop worktree add -q ../user", "ls", "src"},
		{"alternates", "", "git clone -q -s shop mid; git clone -q -s mid user", "cat src/a", "one"},
		{"detached", "", second + "mv shop user; git -C user checkout -q HEAD~", "ls", "src"},
		{"sparse and partial", "", second + `git -C shop config uploadpack.allowFilter true
			git clone -q --sparse --filter=blob:none file://$PWD/shop user; git -C user sparse-checkout set src`,
			"ls; git sparse-checkout add big; cat big/b", "src\nb"},
	} {
		t.Run(k.name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, k.flags)
			f.sh(f.root, k.make)
			c := f.clone(f.root+"/user", spec.Request{Name: "dev"})
			f.expect(c.Path, "git status -s; git fsck --no-dangling; git commit -q --allow-empty -m new; git reset -q HEAD~; "+
				k.script, k.want)
		})
	}
}

func TestSubmodulesComeFromTheUsersCopies(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	f.sh(f.root, `git clone -q shop inner; git clone -q shop lib; cd lib; git submodule add -q ../inner deep
		git commit -qm deep; cd ../shop; git submodule add -q ../lib 'my lib'; git submodule add -q ../inner absent
		git submodule update -q --init --recursive
		git config -f .gitmodules 'submodule.../../../escape.path' src; git commit -qam subs
		git submodule deinit -q absent; rm -rf .git/modules/absent ../lib ../inner`)
	c := f.clone(f.shop(), spec.Request{Name: "dev"})
	f.expect(c.Path, "cat 'my lib/deep/src/a'; ls absent; git status -s 2>/dev/null", "one")
	f.expect(c.Path, "cd 'my lib/deep'; git commit -q --allow-empty -m new; cd ..; git status -s", "M deep")
	if record, err := Load(c); err != nil || !slices.Equal(record.EmptySubmodules, []string{"absent"}) {
		t.Errorf("the record is %+v: %v", record, err)
	}
}

func TestConfigAndHooksComeAlongAndNothingRuns(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	f.sh(f.shop(), `printf '#!/bin/sh\necho "$(basename $0) in $(basename $(dirname $PWD))"\n' > hook; chmod +x hook
		echo '* filter=mine' > .gitattributes; git add .; git commit -qm hook
		ln -s ../../hook .git/hooks/pre-commit; ln -s $PWD/hook .git/hooks/commit-msg
		echo PLANTED > ../secret; ln -s $HOME/secret .git/hooks/pre-rebase
		printf '#!/bin/sh\ntouch $HOME/ran %s/ran\n' $HOME > ../run; chmod +x ../run; cp ../run .git/hooks/post-checkout
		git config filter.mine.smudge $HOME/run; git config core.fsmonitor $HOME/run; git config user.name Local
		git remote add origin https://me:PLANTED@example.org/shop.git; git remote add ssh ssh://git@example.org/auth
		git config http.extraHeader 'Authorization: PLANTED'`)
	c := f.clone(f.shop(), spec.Request{Name: "dev"})
	f.expect(f.root, "test ! -e ran; ! grep -rl PLANTED state", "")
	f.expect(c.Path, "git config user.name; git remote get-url origin; readlink .git/hooks/commit-msg",
		"Local\nhttps://example.org/shop.git\n"+c.Path+"/hook")
	f.expect(c.Path, "git remote get-url ssh", "ssh://git@example.org/auth")
	f.expect(c.Path, "git commit -q --allow-empty -m new", "pre-commit in clone\ncommit-msg in clone")
	if _, err := Load(c); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a clone whose filters have not run counts as made: %v", err)
	}
}

func TestCopies(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	f.sh(f.shop(), `echo 1 > .env; echo 2 > '.env [a]'; echo 3 > src/local; echo edited > src/a; ln -s $HOME out
		mkdir -p deps/bin .husky/_; ln -s $PWD/src/a deps/bin/a; ln -s $HOME/state deps/state; mkfifo deps/pipe
		echo '*' > .husky/_/.gitignore; printf '#!/bin/sh\necho husky\n' > .husky/_/pre-commit
		chmod +x .husky/_/pre-commit; git config core.hooksPath .husky/_`)
	c := f.clone(f.shop()+"/src", spec.Request{Name: "dev", Copy: []string{"../.env*", ".", "../deps"}})
	f.expect(c.Path, "cat .env* src/local deps/bin/a; readlink deps/state; git status -s; git commit -q --allow-empty -m x",
		"1\n2\n3\none\n"+string(f.state)+"\nhusky")

	for pattern, says := range map[string]string{
		"missing": "no such file", "src/a": "git tracks it", "../state": "not inside", ".": "not inside",
		".git/config": "git's own files", "out": "symbolic link", "out/state": "symbolic link",
	} {
		c, err := f.try(f.shop(), spec.Request{Name: "bad", Copy: []string{pattern}})
		if err == nil || !strings.Contains(err.Error(), says) || fspath.Exists(c.Folder()) {
			t.Errorf("--copy %s: %v", pattern, err)
		}
	}
}

func TestBaseAndLaterRuns(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	first := f.sh(f.shop(), "git branch next; git update-ref refs/remotes/origin/next HEAD; git rev-parse HEAD")
	waiting, err := Describe(spec.Request{Name: "dev"}, f.shop(), f.state)
	f.must(err)
	second := f.sh(f.shop(), "git commit -q --allow-empty -m two; git rev-parse HEAD")
	for base, onto := range map[string]string{"next": "next", "origin/next": "next", "HEAD~": "main", first[:8]: "main"} {
		c, err := Describe(spec.Request{Name: "dev", Base: base}, f.shop(), f.state)
		if err != nil || c.Commit != first || c.Onto != onto {
			t.Errorf("--base %s gives %+v: %v", base, c, err)
		}
	}

	c, err := Pin(f.store(), waiting)
	f.must(err)
	f.sh(f.root, "mkdir -p "+c.Path+"/.git; touch "+c.Path+"/half-made")
	f.must(Make(t.Context(), f.store(), c, Options{}))
	f.expect(c.Path, "git rev-parse HEAD; git status -s; echo work > new", second)
	f.sh(f.shop(), "git commit -q --allow-empty -m three; git clone -q . ../other; git init -q ../empty")
	if again := f.clone(f.shop(), spec.Request{Name: "dev"}); again.Commit != second || !fspath.Exists(c.Path+"/new") {
		t.Errorf("a later run has %+v", again)
	}
	for _, bad := range []struct {
		dir, says string
		request   spec.Request
	}{
		{"shop", "from another base", spec.Request{Name: "dev", Base: "next"}},
		{"shop", "not set up with this command", spec.Request{Name: "dev", Setup: "true"}},
		{"other", "has one already, of " + f.shop(), spec.Request{Name: "dev"}},
		{"shop", "names no commit", spec.Request{Name: "new", Base: "--all"}},
		{"empty", "has no commit", spec.Request{Name: "new"}},
		{"state", "not in a git repository", spec.Request{Name: "new"}},
	} {
		if _, err := f.try(filepath.Join(f.root, bad.dir), bad.request); err == nil || !strings.Contains(err.Error(), bad.says) {
			t.Errorf("%+v: %v", bad, err)
		}
	}
}

func TestClonesOnAnotherFileSystemShareOneCopy(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	elsewhere, err := os.MkdirTemp("/dev/shm", "belay-test-")
	if err != nil {
		t.Skip("there is no second file system:", err)
	}
	t.Cleanup(func() { f.must(os.RemoveAll(elsewhere)) })
	f.state = statedir.Dir(elsewhere)
	f.clone(f.shop(), spec.Request{Name: "a"})
	c := f.clone(f.shop(), spec.Request{Name: "b"})
	f.expect(c.Path, "git fsck; git log --format=%s; find ../.borrowed -type f -links 1", "one")
}

// BenchmarkAgainstWorktree reports the time of a clone as a ratio to that of git worktree add, and the bytes of
// history that the clone does not share with the user's repository.
func BenchmarkAgainstWorktree(b *testing.B) {
	for _, files := range []int{2_000, 50_000} {
		b.Run(fmt.Sprint(files, "files"), func(b *testing.B) {
			f := newFixture(b, "")
			var stream strings.Builder
			stream.WriteString("commit refs/heads/main\ncommitter A <a@example.org> 0 +0000\ndata 0\nfrom main^0\n")
			for i := range files {
				text := strings.Repeat(fmt.Sprintln("a line of file", i), 50)
				fmt.Fprintf(&stream, "M 644 inline d%d/f%d\ndata %d\n%s\n", i/100, i, len(text), text)
			}
			f.must(os.WriteFile(f.root+"/stream", []byte(stream.String()), 0o600))
			f.sh(f.shop(), "git fast-import --quiet < ../stream; git reset -q --hard")
			var cloning, adding time.Duration
			var c spec.Clone
			for i := 0; b.Loop(); i++ {
				steps := []func(){
					func() { cloning += timed(func() { c = f.clone(f.shop(), spec.Request{Name: fmt.Sprint("dev", i)}) }) },
					func() { adding += timed(func() { f.sh(f.shop(), fmt.Sprint("git worktree add -q ../tree", i)) }) },
				}
				steps[i%2]()
				steps[1-i%2]()
			}
			b.ReportMetric(cloning.Seconds()/adding.Seconds(), "x-worktree")
			copies := f.sh(c.Folder(), "find .borrowed shop/.git/objects -type f -links 1 ! -name alternates -exec cat {} +")
			b.ReportMetric(float64(len(copies)), "copied-bytes")
		})
	}
}

func timed(step func()) time.Duration {
	began := time.Now()
	step()
	return time.Since(began)
}
