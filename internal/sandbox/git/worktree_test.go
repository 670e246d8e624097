package git

import (
	"strings"
	"testing"
)

func addWorktree(t *testing.T, dir, name string) Worktree {
	t.Helper()
	w, err := NewWorktree(dir, name, "belay/"+name)
	if err == nil {
		err = w.Add(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func TestWorktreeComesBackToItsBranchAndRunsNothingPlanted(t *testing.T) {
	t.Parallel()
	root, sh := workshop(t, "")
	sh(`echo '* filter=x' > .gitattributes; echo text > web/page; git add .; git commit -qm filter
		printf '#!/bin/sh\ntouch ~/ran; cat\n' | sed "s,~,$HOME," > ../planted; chmod +x ../planted`)
	plant := `for h in post-checkout reference-transaction post-index-change; do cp ../planted .git/hooks/$h; done; cp .git/config ../config
		for k in filter.x.smudge filter.x.clean core.fsmonitor; do git config $k ~/planted; done`
	unplant := `test ! -e ../ran; rm .git/hooks/*; cp ../config .git/config`
	sh(plant)
	w := addWorktree(t, root+"/main/web", "dev")
	sh(unplant)
	if got := sh(`git status --porcelain; cd ` + w.Dir() + `; git status --porcelain; git branch --show-current; cat page`); got != "belay/dev\ntext\n" {
		t.Errorf("a new worktree: %q", got)
	}
	sh(`cd ` + w.Dir() + `; echo more > page; git commit -qam more; git pack-refs --all`)
	sh(plant)
	if kept, err := w.Remove(t.Context()); kept != "" || err != nil || w.Exists() {
		t.Fatalf("kept: %q, %v", kept, err)
	}
	addWorktree(t, root+"/main/web", "dev")
	sh(`rm -r ` + w.Path)
	addWorktree(t, root+"/main/web", "dev")
	sh(unplant + `; grep -qx more ` + w.Dir() + `/page`)
	sh(plant + `; git worktree add -q ../control </dev/null; test -e ../ran`)
}

func TestWorktreeKeepsWhatIsNotCommitted(t *testing.T) {
	t.Parallel()
	root, sh := workshop(t, "")
	sh(`echo '*.log' > .gitignore; git add .; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),module; git commit -qm more`)
	for name, c := range map[string]struct{ work, says string }{
		"clean":     {`true`, ""},
		"changed":   {`echo x > web/page`, "web/page"},
		"staged":    {`echo x > web/page; git add web; : > web/page`, "web/page"},
		"untracked": {`touch a b`, `"a" and 1 more`},
		"ignored":   {`touch a.log`, "a.log"},
		"assumed":   {`git update-index --assume-unchanged web/page; echo x > web/page`, "web/page"},
		"submodule": {`touch module/a`, "module"},
		"detached":  {`git checkout -q --detach; git commit -q --allow-empty -m lost`, "no branch"},
	} {
		w := addWorktree(t, root+"/main", name)
		sh(`cd ` + w.Path + "; " + c.work)
		if kept, err := w.Remove(t.Context()); err != nil || !strings.Contains(kept, c.says) || w.Exists() != (c.says != "") {
			t.Errorf("%s: exists %v, kept %q, %v", name, w.Exists(), kept, err)
		}
	}
}

func TestWorktreeRefusesWhatIsNotOne(t *testing.T) {
	t.Parallel()
	root, sh := workshop(t, "")
	sh(`mkdir -p .belay/worktrees/folder ../elsewhere; ln -s ~/elsewhere .belay/worktrees/link; git init -q ../empty`)
	for says, c := range map[string][3]string{
		"is not a worktree": {"main", "folder", "b"}, "symbolic link": {"main", "link", "b"}, "cannot name a branch": {"main", "a", "--force"},
		"has no commit": {"empty", "a", "b"}, "not in a git repository": {"elsewhere", "a", "b"},
	} {
		if _, err := NewWorktree(root+"/"+c[0], c[1], c[2]); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("want %q, got %v", says, err)
		}
	}
}
