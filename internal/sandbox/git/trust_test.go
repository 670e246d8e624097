package git

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
)

// operator launches agents in a workshop, with a Store.
type operator struct {
	*testing.T
	User
	root string
	sh   func(string) string
}

func newOperator(t *testing.T, setup string) operator {
	root, sh := workshop(t, "")
	sh("mkdir ../store; echo PRIVATE > .env\n" + setup)
	user := User{Home: root, Configs: []string{root + "/.gitconfig"}, Ignore: root + "/ignore"}
	user.Store = Store(root + "/store")
	state := statedir.Dir(fspath.Real(t.TempDir()) + "/state")
	if err := state.Make(); err != nil {
		t.Fatal(err)
	}
	user.Ledger = trust.Of(state)
	return operator{t, user, root, sh}
}

func (o operator) view(dir string) spec.View {
	o.Helper()
	v, _, err := Share(confine.ViewRequest{Dir: o.root + "/" + dir, Write: []string{o.root + "/" + dir}}, o.User)
	if err != nil {
		o.Fatal(err)
	}
	return v
}

func (o operator) start(dir string) (end func()) {
	o.Helper()
	view, run, now := o.view(dir), statedir.Dir(o.root+"/state").Agent("a").Run(1), time.Now()
	leave, err := o.Store.Admit(view)
	if err := errors.Join(err, o.Ledger.Begin(run, view.Write, now)); err != nil {
		o.Fatal(err)
	}
	trust.AwaitClock(now)
	return func() {
		leave()
		if err := o.Ledger.End(run); err != nil {
			o.Error(err)
		}
	}
}

// agent runs a script, from the top of the main work tree, while an agent has dir.
func (o operator) agent(dir, script string) {
	o.Helper()
	defer o.start(dir)()
	o.sh(script)
}

const plantEnv = "git update-index --add --cacheinfo 100644,$(git hash-object -w /dev/null),.env"

func TestNothingThatAnAgentWritesRevealsAFile(t *testing.T) {
	// forge gives .env an entry with plausible stat data, as git would for a real file.
	const forge = "mkdir -p ../fake; touch ../fake/.env; git --work-tree=../fake add .env"
	for name, c := range map[string]struct{ before, dir, agent, after, private string }{
		"an entry":              {agent: plantEnv},
		"an entry with a stat":  {agent: forge},
		"from the top":          {dir: "main", agent: forge},
		"from a linked tree":    {before: "git worktree add -q ../linked", dir: "linked", agent: forge},
		"from the folder above": {dir: ".", agent: forge},
		"before the file":       {before: "rm .env", agent: forge, after: "echo PRIVATE > .env"},
		"in a commit": {
			agent: plantEnv + "; git commit -qm x; git rm -q --cached -f .env",
			after: "git reset -q",
		},
		"in a split index": {
			agent: forge + "; git update-index --split-index",
			after: "git update-index --no-split-index",
		},
		"as a conflict": {
			agent: forge + `; git ls-files -s .env | sed 's/ 0\t/ 1\t/' | git update-index --index-info`, after: "git add web",
		},
		"once untracked": {before: "git add .env; git rm -q --cached .env", agent: forge},
		"a folder as a file": {
			before: "mkdir keys; touch keys/a", agent: strings.Replace(plantEnv, ".env", "keys", 1), private: "keys/a",
		},
		"a folder by a file in it": {
			before: "mkdir keys", agent: strings.Replace(plantEnv, ".env", "keys/none", 1), private: "keys",
		},
		"a repository as a submodule": {
			before: "git clone -q . other", agent: "git add other 2>&1", private: "other/.git/config",
		},
		"a submodule in a commit": {
			before: "git init -q other; git -C other commit -qm other --allow-empty", private: "other/.git/config",
			agent: "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),other; git commit -qm x; git read-tree HEAD~",
			after: "git reset -q --hard",
		},
		"an include":          {agent: "git config include.path ../.env"},
		"a config that links": {agent: "ln -s ../.env .git/config.worktree"},
		"an include of a tree": {
			before: "git worktree add -q ../linked",
			dir:    "linked",
			agent:  "git config include.path ..",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOperator(t, c.before)
			o.agent(cmp.Or(c.dir, "main/web"), c.agent)
			for range 2 {
				o.sh(c.after)
				v := o.view("main/web")
				if v.Exposes(o.root+"/main/"+cmp.Or(c.private, ".env")) || !v.Exposes(o.root+"/main/api/code") {
					t.Fatalf("%+v", v)
				}
				if c.dir == "linked" && o.view("linked").Exposes(o.root+"/main/.env") {
					t.Fatal("the linked work tree sees it")
				}
				o.agent("main/web", "")
			}
		})
	}
}

func TestAnEntryStaysSuspectWithNoEndAndWithNoLedger(t *testing.T) {
	t.Parallel()
	o := newOperator(t, "")
	hidden := func(when string) {
		if o.view("main/web").Exposes(o.root + "/main/.env") {
			t.Errorf("shown %s", when)
		}
	}
	end := o.start("main/web")
	o.sh("mkdir ../fake; touch ../fake/.env; git --work-tree=../fake add .env")
	hidden("while the agent runs")
	o.sh("cp -r ../store ../killed; rm -r ../store")
	end()
	hidden("after the Store was deleted")
	o.sh("rm -r ../store; mv ../killed ../store")
	hidden("after the keeper was killed")
}

func TestTheOperatorsWorkStaysInSight(t *testing.T) {
	t.Parallel()
	o := newOperator(t, "touch shared; git config include.path ../shared")
	o.agent("main", "echo 1 > api/agents; git add api; git commit -qm x")
	o.sh("echo 1 > api/new; git add api; git commit -qm x; echo 2 | tee api/new api/code > later; git add -N later")
	sees := func(dir string, names ...string) {
		t.Helper()
		for _, name := range names {
			if !o.view(dir + "/web").Exposes(o.root + "/" + dir + "/" + name) {
				t.Errorf("%s/%s is hidden", dir, name)
			}
		}
	}
	sees("main", "api/code", "api/agents", "api/new", "later", "shared")
	end := o.start("main/web")
	o.sh("echo 1 > api/meanwhile; git add api/meanwhile; git worktree add -q ../linked; echo 3 > ../linked/api/code")
	sees("main", "api/meanwhile", "api/new")
	sees("linked", "api/code", "api/agents")
	end()
	o.sh("echo 2 > api/agents; git add api/agents; echo 3 > api/agents")
	sees("main", "api/agents")
}

func TestASpoiledRepositoryGivesNoMore(t *testing.T) {
	t.Parallel()
	o := newOperator(t, "git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib lib")
	for _, spoil := range []string{"rm .git/modules/lib/HEAD", "rm lib/.git"} {
		o.agent("main/lib", spoil)
		if v := o.view("main/lib"); v.Shows(o.root + "/main/.git/config") {
			t.Errorf("after %s, it has the repository above", spoil)
		}
	}
	o.agent("main", "rm .git/HEAD")
	if v := o.view("main"); v.Writable(o.root + "/main/.git/hooks/pre-commit") {
		t.Error("with no HEAD, the hooks are unguarded")
	}
}

func TestNoPrivateFileIsCarriedIntoTheHome(t *testing.T) {
	const private = `git init -q ../private; git -C ../private config user.name PRIVATE; mkdir ../plain; touch ../plain/ignore`
	for name, c := range map[string]struct{ before, agent string }{
		"an include":          {agent: "git init -q; git config include.path ~/private/.git/config"},
		"a .git file":         {agent: "echo gitdir: ../private/.git > .git"},
		"a commondir":         {agent: "git init -q; echo ../../private/.git > .git/commondir"},
		"an excludesFile":     {agent: "git init -q; git config core.excludesFile ~/main/.env"},
		"the user's dotfiles": {before: "ln -s plain/ignore ../ignore", agent: "ln -sf ../main/.env ignore"},
		"the user's config": {
			before: "git config --global include.path plain/more",
			agent:  "echo '[core] excludesFile = ~/main/.env' > more",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOperator(t, private+"\n"+c.before)
			o.agent("plain", "cd ../plain; "+c.agent)
			if v := o.view("plain"); strings.Contains(fmt.Sprint(v.HomeFiles), "PRIVATE") {
				t.Error(v.HomeFiles)
			}
		})
	}
}

func TestAPlantedHooksPathIsNotLookedInto(t *testing.T) {
	t.Parallel()
	o := newOperator(t, "mkdir ../private; touch ../private/key")
	before := Take(o.view("main"))
	o.agent("main", "git config core.hooksPath ~/private; git config include.path ~/private/new")
	v := o.view("main")
	if told := fmt.Sprint(ChangedSince(before), Take(v), v); strings.Contains(told, "/private") {
		t.Error(told)
	}
}

func TestAWorktreeFollowsNothingPlanted(t *testing.T) {
	const private = "git init -q ../private; cd ../private; touch key; git add .; git commit -qm x; git gc -q; cd ../main"
	const branch = "mkdir -p .git/refs/heads/belay; git -C ../private rev-parse HEAD > .git/refs/heads/belay/dev"
	for name, c := range map[string]struct{ agent, says string }{
		"a reflog": {
			agent: "mkdir -p .git/logs/refs/heads/belay; ln -s ~/private/key .git/logs/refs/heads/belay/dev",
		},
		"refs":      {agent: "ln -s ~/private .git/refs/heads/belay", says: "symbolic link"},
		"worktrees": {agent: "ln -s ~/private .git/worktrees", says: "symbolic link"},
		"an alternate": {
			agent: branch + "; echo ~/private/.git/objects > .git/objects/info/alternates",
			says:  "may have arranged",
		},
		"a pack": {
			agent: branch + "; ln -s ~/private/.git/objects/pack/* .git/objects/pack",
			says:  "may have arranged",
		},
		"in use":     {agent: "git switch -qc belay/dev", says: "already checked out"},
		"in the way": {agent: "git branch belay; git pack-refs --all", says: "in its way"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOperator(t, private)
			o.agent("main", c.agent)
			w, _ := NewWorktree(o.root+"/main", "dev", "belay/dev")
			err := o.Store.Add(t.Context(), w)
			if (err == nil) != (c.says == "") || !strings.Contains(fmt.Sprint(err), c.says) {
				t.Errorf("got %v, want %q", err, c.says)
			}
			if changed := o.sh("git -C ../private status --short"); changed != "" || fspath.Exists(w.Path+"/key") {
				t.Errorf("the private repository was read or written: %s", changed)
			}
		})
	}
}

func TestAWorktreeOfTheOperatorsSharedClone(t *testing.T) {
	t.Parallel()
	o := newOperator(t, "git clone -q --shared . ../clone")
	o.agent("clone", "")
	w, _ := NewWorktree(o.root+"/clone", "dev", "belay/dev")
	if err := o.Store.Add(t.Context(), w); err != nil {
		t.Fatal(err)
	}
	o.sh("cd ../clone; git fsck; git worktree prune; git worktree list | grep -F '[belay/dev]'; git worktree remove " + w.Path)
}

func TestAPlantedGitIsNotRun(t *testing.T) {
	o := newOperator(t, "mkdir ../tools")
	o.agent("tools", `mkdir bin; printf '#!/bin/sh\n: > %s/ran' ~ > bin/git; chmod +x bin/git; cp bin/git ../tools`)
	t.Setenv("PATH", o.root+"/main/bin:"+o.root+"/tools:"+os.Getenv("PATH"))
	c, _ := o.Store.Locate(o.root + "/main")
	dirty, err := c.Dirty(t.Context(), c.Head)
	if err != nil || !slices.Contains(dirty, "bin/git") || fspath.Exists(o.root+"/ran") {
		t.Errorf("%q, %v", dirty, err)
	}
}
