package landing

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
)

const (
	// Between them, the two make every kind of change to a path.
	oldFiles = `echo '*.log' >.gitignore; mkdir dir deep; echo 1 | tee edited gone other run file dir/in deep/only
		ln -s other link; echo 1 >"odd \"name\"
é"`
	newFiles = `echo 2 | tee edited added odd*; rm -r gone dir file deep; chmod +x run; ln -sf edited link
		echo 2 >dir; mkdir -p file new/sub; echo 2 | tee file/in new/sub/f a.log; git add -f a.log`
)

func TestUncommittedWorkInTheWayStopsALanding(t *testing.T) {
	s := newShop(t, oldFiles)
	job := s.work("cart", "main", newFiles)
	job.Command = "true"
	for script, want := range map[string]string{
		"echo mine >edited":          `"edited" has uncommitted`,
		"echo mine >gone":            `"gone"`,
		"echo mine | tee odd*":       `"odd`,
		"chmod +x edited":            `"edited"`,
		"ln -sf run link":            `"link"`,
		"echo mine >added":           `"added"`,
		"echo mine >a.log":           `"a.log"`,
		"echo mine >dir/ignored.log": `"dir"`,
		"ln -s .. new":               `"new"`,
		"echo mine >edited; git add edited; echo 1 >edited":         `"edited"`,
		"git update-index --assume-unchanged gone; echo 3 >gone":    `"gone"`,
		"git rev-parse HEAD >.git/MERGE_HEAD":                       "a merge is in progress",
		"git -c sequence.editor='sed -i 1ibreak' rebase -qi --root": "a rebase is in progress",
	} {
		s.sh(script)
		s.says(s.land(job, run.LandingRefused).Error, want)
		s.sh("git rebase --abort 2>/dev/null || true; rm .git/index; git reset -q --hard; git clean -qfdx")
	}
	if s.tried > 0 {
		t.Errorf("%d checks ran for nothing", s.tried)
	}

	job.Try = func(ctx context.Context, commit, command string) (Verdict, error) {
		s.sh("echo meanwhile >edited")
		return s.try(ctx, commit, command)
	}
	s.says(s.Land(t.Context(), job).Error, `"edited"`)
	s.want("git rev-parse main; cat edited", job.Clone.Commit+"\nmeanwhile")
}

func TestTheWorkTreeFollowsAndKeepsOtherWork(t *testing.T) {
	s := newShop(t, oldFiles)
	job := s.work("cart", "main", newFiles)
	s.sh(`echo staged >other; git add other; echo more >>other; echo mine | tee untracked deep/mine.log; echo 2 >added
		git update-index --split-index; printf '#!/bin/sh\ntouch ~/ran' >~/hook; chmod +x ~/hook
		for h in post-merge post-checkout post-index-change reference-transaction; do cp ~/hook .git/hooks/$h; done`)
	if got := s.Land(t.Context(), job); got.Outcome != run.LandingDone || got.WorkTree != s.top {
		t.Fatalf("got %+v", got)
	}
	s.want("test ! -e ~/ran; git diff-files --name-only; git status --porcelain --ignored; git show :other; cat other",
		"other\nMM other\n?? untracked\n!! deep/\nstaged\nstaged\nmore")
	if ledger := trust.Of(s.Dir); !ledger.Changed(s.top+"/edited") || ledger.Changed(s.top+"/other") {
		t.Error("what has landed must count as an agent's writing, and nothing else")
	}
}

func TestOnlyTheWorkTreeOfTheBranchFollows(t *testing.T) {
	s := newShop(t, "echo 1 >a")
	job := s.work("cart", "main", "echo 2 >a")
	s.sh("git switch -qc mine; git branch release; echo mine >a; git worktree add -q ../second main; git pack-refs --all")
	s.land(job, run.LandingDone)
	s.want("cat a ../second/a; git -C ../second status --porcelain", "mine\n2")
	job.Onto = "release"
	if got := s.land(job, run.LandingDone); got.WorkTree != "" {
		t.Errorf("%s followed", got.WorkTree)
	}
	s.want("cat a; git show release:a", "mine\n2")
}

func TestTheUsersCheckoutSettingsHold(t *testing.T) {
	s := newShop(t, `mkdir in out; echo 1 | tee in/a out/a in/b.enc; echo '*.enc filter=crypt' >.gitattributes`)
	job := s.work("cart", "main", "echo 2 | tee in/a out/a out/new")
	filtered := s.work("tax", "main", "echo 2 >in/b.enc")
	s.sh(`git sparse-checkout set --sparse-index in; git config core.autocrlf true; rm in/a; git checkout in/a
		git config filter.crypt.smudge 'touch ~/ran; cat'`)
	s.land(job, run.LandingDone)
	s.want("test ! -e out; git status --porcelain; git show :out/new; tr '\\r' R <in/a", "2\n2R")
	s.says(s.land(filtered, run.LandingRefused).Error, `needs the filter "crypt"`)
	s.sh("test ! -e ~/ran")
}

func TestLFSFilesFollow(t *testing.T) {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		t.Skip("git-lfs is missing")
	}
	s := newShop(t, "git lfs install; git lfs track '*.bin'; echo old >a.bin")
	job := s.work("cart", "main", "echo new >a.bin; chmod +x a.bin; echo absent >b.bin")
	later := s.work("tax", "belay/cart", "echo newer >a.bin")
	s.sh(`rm $(grep -rl absent .git/lfs/objects); mkdir ~/bin; printf '#!/bin/sh\ntouch %s/ran; exit 1' ~ >~/bin/git-lfs
		chmod +x ~/bin/git-lfs`)
	path := os.Getenv("PATH")
	t.Setenv("PATH", os.Getenv("HOME")+"/bin:"+path)
	got := s.Land(t.Context(), job)
	t.Setenv("PATH", path)
	if got.Outcome != run.LandingDone {
		t.Fatalf("got %+v", got)
	}
	s.want("test ! -e ~/ran; test -x a.bin; cat a.bin; head -c 7 b.bin; git status --porcelain", "new\nversion")

	s.sh("echo own >a.bin")
	s.says(s.land(later, run.LandingRefused).Error, `"a.bin" has uncommitted`)
	s.sh("echo new >a.bin; f=$(grep -rl newer .git/lfs/objects); rm $f; echo wrong >$f")
	s.says(s.land(later, run.LandingFailed).Error, "not what its pointer says")
}

func TestAWorkTreeThatCannotFollowFailsAndStaysLocked(t *testing.T) {
	s := newShop(t, "mkdir sub; echo 1 | tee a sub/b")
	job := s.work("cart", "main", "echo 2 | tee a sub/b")
	s.sh("mkdir sub/.belay-landing.tmp") // no new file can be written there
	for range 2 {
		got := s.Land(t.Context(), job)
		if got.Outcome != run.LandingFailed {
			t.Fatalf("got %+v", got)
		}
		s.says(got.Error, "the work tree has yet to follow")
		repo, err := s.store().Open(s.top)
		if err != nil {
			t.Fatal(err)
		}
		if err := repo.ClearStaleLocks(t.Context()); err != nil { // as when other work comes back
			t.Error(err)
		}
		repo.Close()
		s.says(s.sh("! git commit -qam old 2>&1"), "index.lock")
	}
	s.sh("rmdir sub/.belay-landing.tmp")
	if got := s.Land(t.Context(), job); got.Outcome != run.LandingAlready {
		t.Fatalf("got %+v", got)
	}
	s.want("cat a sub/b; git status --porcelain; find .git -name '*.lock' -o -name 'belay-*'", "2\n2")
}

// killedVariable makes the test binary a landing that dies when its branch has just moved.
const killedVariable = "BELAY_TEST_KILLED_LANDING"

func TestMain(m *testing.M) {
	state := os.Getenv(killedVariable)
	if state == "" {
		os.Exit(m.Run())
	}
	l := Lander{Dir: statedir.Dir(state)}
	repo, err := l.store().Open(os.Args[1])
	if err != nil {
		panic(err)
	}
	var in intent
	folder := l.Dir.Landing(repo.Common)
	if err := atomicfile.ReadJSON(folder.Intent(), &in); err != nil {
		panic(err)
	}
	advance := l.advance(in, folder, repo)
	advance.Writing = func(string) (func(), error) {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	_, err = repo.Advance(context.Background(), advance)
	panic(err)
}

func TestAKilledLandingIsFinished(t *testing.T) {
	s := newShop(t, oldFiles)
	job := s.work("cart", "main", newFiles)
	folder := s.Dir.Landing(s.top + "/.git")
	in := intent{Name: "cart", Repo: s.top, Old: job.Clone.Commit, Landed: run.Landed{Branch: "main", Commit: job.Work}}
	s.sh("mkdir -p " + string(folder) + " " + string(s.Dir.Agent("cart")))
	settle := func() (landed []run.Landed) {
		t.Helper()
		if err := s.SettleAll(t.Context()); err != nil || fspath.Exists(folder.Intent()) {
			t.Fatalf("the intent is left: %v", err)
		}
		landed, _ = runlog.Landings(s.Dir.Agent("cart"))
		return landed
	}
	intend := func() {
		if err := atomicfile.WriteJSON(folder.Intent(), in); err != nil {
			t.Fatal(err)
		}
	}

	intend() // killed before the branch moved
	before := s.sh(everything)
	if landed := settle(); len(landed) > 0 {
		t.Errorf("%+v is on record", landed)
	}
	s.want(everything, before)

	intend()
	cmd := exec.Command(os.Args[0], s.top)
	cmd.Env = append(os.Environ(), killedVariable+"="+string(s.Dir))
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(err.Error(), "killed") {
		t.Fatalf("%v: %s", err, out)
	}
	// Some files had been written, and the user then edits one that had not.
	s.sh("test -e .git/index.lock; rm -r gone dir; echo 2 | tee dir added .belay-landing.tmp; echo mine >edited")
	if landed := settle(); len(landed) != 1 || landed[0].Commit != job.Work {
		t.Errorf("%+v is on record", landed)
	}
	s.want("test ! -e .git/index.lock; git rev-parse main; git status --porcelain --ignored; cat edited",
		job.Work+"\n M edited\nmine")
}

func TestASealSeesOnlyChangesToTheTree(t *testing.T) {
	s := newShop(t, "mkdir sub; echo 1 | tee same edited gone run sub/f .env; ln -s same link; cp -r sub ../swap; echo 2 >../swap/f")
	sealed, err := sealCheckout(s.top, []string{".env"})
	if err != nil {
		t.Fatal(err)
	}
	s.sh(`echo 1 >same; echo 2 | tee edited built .env .git/x; touch -r same edited; rm -r gone sub; chmod +x run
		ln -sf run link; mv ../swap sub`)
	if got := strings.Join(sealed.broken(), " "); got != "edited gone link run sub/f" {
		t.Errorf("got %s", got)
	}
}
