package e2e

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/supervisor"
)

func TestEachBacklogCommandPrintsJSONFromAnotherHost(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	web := w.server("web")
	web.backlogRepo()
	try := func(args ...string) result {
		words := 1
		if args[0] == "queue" {
			words = 2
		}
		all := append([]string{"--host", "web"}, args[:words]...)
		return w.try(append(append(all, "--json"), args[words:]...)...)
	}
	there := func(args ...string) string {
		t.Helper()
		r := try(args...)
		w.fails(r, 0)
		return r.stdout
	}
	want := func(ok bool, got any) {
		t.Helper()
		if !ok {
			t.Fatalf("got %+v", got)
		}
	}

	limit := decode[supervisor.QueueSummary](w, there("queue", "limit", "2", "--max-cost", "5"))
	want(limit.Limit == 2 && limit.MaxCostUSD == 5, limit)
	paused := decode[supervisor.QueueSummary](w, there("queue", "pause"))
	want(paused.Paused != "", paused)
	const list = "- touch tax\n- [x] touch never\n"
	file := web.write("backlog.md", list)
	added := decode[supervisor.QueueListing](w,
		there("queue", "add", "--from", file, "--dir", "shop", "--", "sh", "-c", obeyLines))
	want(len(added.Items) == 1 && added.Items[0].Name == "touch-tax", added)
	fromHere := decode[supervisor.QueueListing](w, w.sh("belay --host web queue add --json --dir shop --from - -- sh -c '"+
		obeyLines+"' < "+w.write("here.md", "- touch vat\n")))
	want(len(fromHere.Items) == 1 && fromHere.Items[0].Name == "touch-vat", fromHere)
	there("queue", "add", "cart", "--dir", "shop", "--check", "test -e cart", "--prompt", "echo one > cart",
		"--", "sh", "-c", obeyLines)
	listed := decode[supervisor.QueueListing](w, there("queue", "list"))
	want(listed.Queued == 3, listed)
	there("queue", "resume")
	waited := decode[supervisor.QueueListing](w, there("queue", "wait"))
	want(waited.Done == 3, waited)

	turn := decode[supervisor.TurnResult](w, there("send", "cart", "--wait", "echo two >> cart"))
	want(turn.Turn == 2 && turn.Outcome == run.Done, turn)
	there("queue", "wait", "cart")
	undone := decode[supervisor.Undone](w, there("undo", "cart"))
	want(undone.Turn == 2 && undone.Total == 1, undone)

	failed := try("land", "cart", "--check", "false")
	w.fails(failed, run.ExitCheck)
	want(decode[[]supervisor.Landing](w, failed.stdout)[0].Outcome == run.LandingCheckFailed, failed)
	landed := decode[[]supervisor.Landing](w, there("land", "cart"))
	want(landed[0].Outcome == run.LandingDone && web.sh("cat cart") == "one\n", landed)
	proved := there("verify", "--commits", "HEAD~..HEAD", "--dir", "shop", "--require-check")
	want(decode[any](w, proved) != nil && strings.Contains(proved, landed[0].Commit), proved)

	gone := decode[[]supervisor.Discarded](w, there("discard", "touch-tax"))
	want(len(gone) == 1 && *gone[0].Commits == 1 && web.sh("git branch --list belay/touch-tax") == "", gone)
	kept := decode[[]supervisor.Discarded](w, there("discard", "--list"))
	want(len(kept) == 1, kept)
	back := decode[[]supervisor.Status](w, there("discard", "--restore", "touch-tax"))
	want(back[0].Work != nil, back)
}
