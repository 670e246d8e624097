package snapshot

import (
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// state lists the name, kind, permissions and content of all that is in the work folder.
func (f *fixture) state() string {
	return f.sh(`find . -name .git -prune -o -printf '%p %y %m %l\n' | sort
		find . -name .git -prune -o -type f -exec cksum {} + | sort`)
}

func (f *fixture) undoer() Undo { return Undo{Dir: f.dir, LastTurn: 100} }

func (f *fixture) undo(u Undo, turn int) (done run.Undone) {
	f.Helper()
	turn, err := u.Aim(turn)
	f.must(err)
	f.must(u.Do(f.Context(), run.Undoing{Request: rand.Text(), Turn: turn}, &done))
	return done
}

func (f *fixture) wantState(want string) {
	f.Helper()
	if got := f.state(); got != want {
		f.Fatalf("the files are\n%s\nwant\n%s", got, want)
	}
}

func (f *fixture) wantKept(done run.Undone, want ...string) {
	f.Helper()
	var got []string
	for _, kept := range done.Kept {
		got = append(got, kept.Path+": "+kept.Why)
	}
	if !slices.Equal(got, want) {
		f.Errorf("it kept %q, want %q", got, want)
	}
}

func TestUndoRestoresEveryKindOfFileAndCanBeUndone(t *testing.T) {
	for _, ended := range []bool{false, true} {
		f := newFixture(t, `mkdir folder gone; echo 1 >folder/in; echo 1 >gone/in; echo 1 >file; echo 1 >private
			echo 1 >tool; chmod 600 private; ln -s file link; printf 'a\r\nb\r\n' >dos; echo 'dos eol=crlf' >.gitattributes`+
			commitAll+"echo mine >untracked; echo mine >>tool")
		f.begin()
		before := f.state()
		f.turn(1, `rm -r folder file gone link untracked; echo 2 >folder; mkdir -p file/deep; echo 2 >file/deep/in
			echo 2 >link; echo 2 >>private; chmod +x tool; printf 'c\r\n' >>dos; printf '\0' >"$(printf 'odd\377\nname')"`)
		f.turn(2, "true")
		after := f.state()
		if ended {
			Finish(f.Context(), f.dir, false)
		}
		f.wantKept(f.undo(f.undoer(), 0))
		f.wantState(before)
		if d := f.diff(api.DiffOptions{}); len(d.Patch) > 0 {
			t.Errorf("after the undo the diff is\n%s", d.Patch)
		}
		f.wantKept(f.undo(f.undoer(), 0))
		f.wantState(after)
		f.undo(f.undoer(), 1)
		if again := f.undo(f.undoer(), 1); again.Total+again.TotalKept > 0 {
			t.Errorf("going back to the same turn again did %+v", again)
		}
		f.wantState(before)
	}
}

func TestUndoLeavesTheUsersEdits(t *testing.T) {
	f := newFixture(t, "for n in after between deleted only plain; do echo 0 >$n; done"+commitAll)
	f.begin()
	f.turn(1, "for n in after between deleted plain new; do echo 1 >>$n; done")
	f.sh("echo mine >>between; echo mine >>only")
	f.turn(2, "echo 2 >>between; git commit -qam agent")
	f.sh("echo mine >>after; rm deleted")
	done := f.undo(f.undoer(), 1)
	f.wantKept(done, "after: "+editedSince, "between: "+editedSince, "deleted: "+editedSince)
	if got := f.sh("grep . * | xargs"); got != "after:0 after:1 after:mine between:0 between:1 between:mine "+
		"only:0 only:mine plain:0" {
		t.Errorf("the files hold %s", got)
	}
	if !strings.Contains(strings.Join(done.Notes, "\n"), "commits stay") {
		t.Errorf("the notes are %q", done.Notes)
	}
	f.sh("echo mine >plain")
	f.wantKept(f.undo(f.undoer(), 0), "plain: "+editedSince)
}

func TestUndoLeavesWhatNoTurnDid(t *testing.T) {
	f := newFixture(t, "echo 0 >a"+commitAll)
	f.begin()
	f.must(StartTurn(f.Context(), f.dir, 1, false)) // and its prompt does not go in
	f.sh("echo mine >a")
	Finish(f.Context(), f.dir, false)
	if _, err := (Undo{Dir: f.dir}).Aim(0); !errors.Is(err, ErrNothingToUndo) {
		t.Errorf("the error is %v", err)
	}
}

func TestUndoLeavesWhatChangedAfterAnUnseenKill(t *testing.T) {
	f := newFixture(t, "echo 0 >a; echo 0 >b"+commitAll)
	f.begin()
	f.must(StartTurn(f.Context(), f.dir, 1, false))
	f.sh("echo 1 >a; sleep 0.03")
	u := f.undoer()
	u.LastAlive = time.Now()
	f.sh("echo mine >b")
	Finish(f.Context(), f.dir, true)
	f.wantKept(f.undo(u, 0), "b: "+mayBeEdited)
	if got := f.sh("cat a b | xargs"); got != "0 mine" {
		t.Errorf("the files hold %s", got)
	}
}

func TestUndoFollowsNoLinkAndDestroysNothingThatItCannotBringBack(t *testing.T) {
	f := newFixture(t, "mkdir in ../outside; echo 0 >in/a; echo 0 >in/b; echo 1 >../outside/a"+commitAll)
	f.begin()
	f.turn(1, "echo 1 >in/a; rm in/b; truncate -s 33M large")
	f.sh("rm -r in; ln -s ../outside in")
	if done := f.undo(f.undoer(), 0); done.Total != 0 || done.TotalKept != 3 {
		t.Errorf("it did %+v", done)
	}
	if got := f.sh("test -f large; ls ../outside; cat ../outside/a"); got != "a\n1" {
		t.Errorf("outside is %q", got)
	}
}

func TestAnUndoThatWasCutOffIsFinishedByItsRequest(t *testing.T) {
	f := newFixture(t, "for n in a b c; do echo 0 >$n; done"+commitAll)
	f.begin()
	f.turn(1, "for n in a b c; do echo 1 >$n; done")
	e := run.Undoing{Request: "r", Turn: 1}
	h, err := load(f.dir)
	f.must(err)
	f.must(f.undoer().plan(f.Context(), h, e))
	f.must(h.save(len(h.records) - 1))
	f.sh("echo 0 >a; echo half >" + tempName + "; echo mine >c")
	Finish(f.Context(), f.dir, true)
	var done run.Undone
	f.must(f.undoer().Do(f.Context(), e, &done))
	f.wantKept(done, "c: "+editedSince)
	if got := f.sh("ls -A | xargs; cat a b c | xargs"); got != ".git a b c\n0 0 mine" {
		t.Errorf("the files are %q", got)
	}
}

func TestAnyMixOfTurnsAndUndosLeadsBackToTheSameFiles(t *testing.T) {
	random := mathrand.New(mathrand.NewPCG(1, 2))
	f := newFixture(t, "echo 0 >a; mkdir b; echo 0 >b/c"+commitAll)
	f.begin()
	acts := []string{"echo %d >$p", "true %d", "mkdir $p; echo %d >$p/c", "ln -s %d $p", "echo %d >$p; chmod +x $p"}
	var beforeTurn []string
	beforeLast := ""
	for i := range 24 {
		now := f.state()
		switch roll := random.IntN(4); {
		case roll == 0 && beforeLast != "":
			f.wantKept(f.undo(f.undoer(), 0))
			f.wantState(beforeLast)
		case roll == 1 && beforeTurn != nil:
			turn := random.IntN(len(beforeTurn))
			f.wantKept(f.undo(f.undoer(), turn+1))
			f.wantState(beforeTurn[turn])
		default:
			beforeTurn = append(beforeTurn, now)
			act := fmt.Sprintf(acts[random.IntN(len(acts))], i)
			f.turn(len(beforeTurn), fmt.Sprintf("p=%c; rm -rf $p; %s", 'a'+random.IntN(3), act))
		}
		if f.state() != now {
			beforeLast = now
		}
	}
}
