package git

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"
	"time"
)

func TestSurvey(t *testing.T) {
	for _, c := range []struct{ name, init, dir, before, during, want string }{
		{name: "work in scope", during: "echo x > web/page; touch web/new; git add .; git commit -qm x", want: "[]"},
		{name: "what was dirty before", before: "echo x > api/code; touch loose staged; git add staged", during: "echo x > api/code; touch loose", want: "[]"},
		{
			name: "each way", before: "touch gone edited; echo '*.log' > .gitignore; git add .; git commit -qm x",
			during: `echo x > api/code; git commit -qam x; touch s; git add s; rm gone; echo x > edited; mkdir d; touch d/a.log "d/new
line"; mkfifo pipe; ln -s / link`,
			want: "[{api/code committed} {d/new\nline untracked} {edited modified} {gone deleted} {link untracked} {pipe untracked} {s staged} {d/a.log ignored}]",
		},
		{name: "an operator's edit undone", before: "echo mine > api/code", during: "git checkout -q api", want: "[{api/code modified}]"},
		{name: "committed and reverted", during: "echo x > api/code; git commit -qam x; git revert --no-edit HEAD", want: "[{api/code committed}]"},
		{name: "staged with no file", during: "git update-index --add --cacheinfo 100644,$(git hash-object -w web/page),ghost", want: "[{ghost staged}]"},
		{name: "sha256", init: "--object-format=sha256", during: "git rm -q api/code; git commit -qm x", want: "[{api/code committed}]"},
		{name: "a first commit", before: "rm -rf .git; git init -q", during: "git add .; git commit -qm x", want: "[{api/code committed}]"},
		{name: "no git", before: "rm -rf .git", during: "chmod +x api/code", want: "[{api/code modified}]"},
		{name: "a shallow clone", before: "git commit -qm x --allow-empty; git clone -q --depth 1 file://$PWD ../w", dir: "w", during: "cd ../w; git mv api/code web; git commit -qm x", want: "[{api/code committed}]"},
		{name: "a worktree", before: "git worktree add -q ../w", dir: "w", during: "touch other; cd ../w; touch a; git add a; git commit -qm x", want: "[{a committed}]"},
		{name: "another's worktree inside", before: "git worktree add -q inner", during: "touch inner/a", want: "[]"},
		{
			name: "its config runs nothing", want: "[{.gitattributes committed}]",
			during: `echo '* filter=x diff=x' > .gitattributes; git add .; git commit -qm x
				for key in core.fsmonitor core.pager filter.x.clean diff.x.textconv diff.external; do git config $key "touch $PWD/ran"; done`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			root, sh := workshop(t, c.init)
			sh(c.before)
			dir := filepath.Join(root, "main", "..", c.dir)
			if c.dir == "" {
				dir = filepath.Join(root, "main")
			}
			if err := TakeSurvey(share(t, dir), []string{dir + "/w?b"}, false).Save(root + "/survey"); err != nil {
				t.Fatal(err)
			}
			sh(c.during)
			s, _ := LoadSurvey(root + "/survey")
			changes, err := s.Changes(t.Context())
			if got := fmt.Sprint(changes); err != nil || got != c.want {
				t.Errorf("got %q, %v", got, err)
			}
			sh("test ! -e ran")
		})
	}
}

func TestASurveySaysWhenGitIsHeldUp(t *testing.T) {
	t.Parallel()
	root, sh := workshop(t, "")
	s := TakeSurvey(share(t, root+"/main"), nil, false)
	sh("git commit -qm x --allow-empty; touch new; mkfifo .git/objects/info/alternates")
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := s.Changes(ctx); err == nil {
		t.Error("commits that could not be read pass for none")
	}
}
