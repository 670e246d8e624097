package git

import (
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func openWorkshop(t *testing.T, root string) *Repo {
	t.Helper()
	r, err := Store(t.TempDir()).Open(root + "/main")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func TestARefMovesOnlyFromWhatWasExpected(t *testing.T) {
	t.Parallel()
	root, sh := workshop(t, "-b main")
	commits := strings.Fields(sh(`git commit -q --allow-empty -m two; git branch packed; git tag -a v1 -m v1
		git pack-refs --all; git branch loose/one; git rev-parse HEAD~ HEAD
		printf '#!/bin/sh\ntouch ../ran\n' > .git/hooks/reference-transaction; chmod +x .git/hooks/*`))
	one, two := commits[0], commits[1]
	r := openWorkshop(t, root)
	for _, c := range []struct {
		ref, old, next string
		want           error
	}{
		{"main", one, two, ErrMoved}, {"main", "", one, ErrMoved}, {"main", two, one, nil},
		{"packed/inside", "", one, ErrNoRoom}, {"loose", "", one, ErrNoRoom}, {"loose/one/two", "", one, ErrNoRoom},
		{"packed", two, one, nil}, {"packed", two, "", ErrMoved}, {"packed", one, "", nil},
		{"loose/one", two, "", nil}, {"loose", "", one, nil},
	} {
		u := RefUpdate{Ref: "refs/heads/" + c.ref, Old: c.old, New: c.next, Message: "by\nbelay"}
		if err := r.UpdateRef(t.Context(), u); !errors.Is(err, c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
	for _, ref := range []string{"HEAD", "refs/../config", "refs/heads/a.lock", "refs/heads/a b", "refs/heads/"} {
		if r.UpdateRef(t.Context(), RefUpdate{Ref: ref, New: one}) == nil {
			t.Errorf("made %q", ref)
		}
	}
	got := sh(`git fsck --no-dangling 2>&1; git for-each-ref --format='%(refname:short) %(subject)'
		git reflog -1 --format=%gs HEAD; find .. -name '*.lock' -o -name 'belay-*' -o -name ran`)
	if want := "loose first\nmain first\nv1 v1\nby belay\n"; got != want {
		t.Errorf("git sees:\n%s", got)
	}

	var wins atomic.Int32
	var racers sync.WaitGroup
	for range 8 {
		racers.Go(func() {
			if r.UpdateRef(t.Context(), RefUpdate{Ref: "refs/heads/main", Old: one, New: two}) == nil {
				wins.Add(1)
			}
		})
	}
	if racers.Wait(); wins.Load() != 1 {
		t.Errorf("%d updates won", wins.Load())
	}
}

func TestOnlyBelaysOwnStaleLockIsBroken(t *testing.T) {
	t.Parallel()
	root, sh := workshop(t, "-b main")
	r := openWorkshop(t, root)
	err := r.withLocks(t.Context(), func(l locker) error { // as if it were killed twice
		_, first := l.lock(t.Context(), "refs/heads/main", "")
		_, second := l.lock(t.Context(), "refs/heads/theirs", "")
		return errors.Join(first, second)
	})
	sh("cd .git/refs/heads; test -e main.lock; rm theirs.lock; touch theirs.lock")
	if err = errors.Join(err, r.ClearStaleLocks(t.Context())); err != nil {
		t.Fatal(err)
	}
	if left := sh("find .git -name '*.lock' -o -name 'belay-*'"); left != ".git/refs/heads/theirs.lock\n" {
		t.Errorf("left:\n%s", left)
	}
}

func TestAMergeObeysNoConfig(t *testing.T) {
	t.Parallel()
	root, sh := workshop(t, "-b main")
	heads := strings.Fields(sh(`printf 'log merge=union\ncode merge=mine\n' > .gitattributes; touch log; git add .
		git commit -qm base; git config merge.mine.driver "touch $PWD/../ran"
		for name in a b c; do
			git checkout -q --detach main; echo $name >> log; [ $name = b ] || echo $name > api/code
			git commit -qam $name; git rev-parse HEAD
		done`))
	r := openWorkshop(t, root)
	tree, err := r.Merge(t.Context(), heads[0], heads[1])
	if err != nil || sh("git show "+tree+":log") != "a\nb\n" {
		t.Fatal(tree, err)
	}
	_, err = r.Merge(t.Context(), heads[0], heads[2])
	conflict, _ := errors.AsType[*ConflictError](err)
	if conflict == nil || !slices.Equal(conflict.Paths, []string{"api/code"}) || len(conflict.Messages) != 1 {
		t.Errorf("%v: %+v", err, conflict)
	}
	if _, err := os.Stat(root + "/ran"); err == nil {
		t.Error("the merge driver ran")
	}
}
