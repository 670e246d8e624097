package tui

import (
	"context"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/supervisor"
)

func (*fake) TurnResult(_ context.Context, _ supervisor.Target, turn int) (supervisor.TurnResult, error) {
	answer := "Fixed\x1b]52;c;eA==\x07\x1b[2J it.\n\n\tindented\n" + strings.Repeat("more\n", 100) + "the end"
	return supervisor.TurnResult{Turn: turn, Closed: true, Outcome: run.Done, Prompt: new("fix"), Answer: &answer}, nil
}

func (*fake) Diff(context.Context, supervisor.Target, supervisor.DiffOptions) (supervisor.Diff, error) {
	return supervisor.Diff{Patch: []byte("diff --git a/x b/x\n@@ -1 +1 @@\n-old\n+new\x1b[8m\u202e\n")}, nil
}

func (f *fake) MarkRead(_ context.Context, t supervisor.Target, turn int) error {
	f.note("read %v %d", t, turn)
	return nil
}

func ended(name string, code int) supervisor.Status {
	st := agent(name, "ended")
	st.EndReason, st.ExitCode = "exited", &code
	return st
}

func TestResultsAreMarkedOpenedAndFoldedAway(t *testing.T) {
	inRig(t, []string{"local"}, func(r rig) {
		fresh := ended("a-name-that-is-far-too-long", 0)
		fresh.UnreadTurn, fresh.CostUSD = 2, new(123.456)
		fresh.Branch, fresh.Changed = "belay/fix-the-rounding-in-the-cart", &run.ChangeCount{Files: 2, Added: 1200, Removed: 999}
		stuck := agent("stuck", "blocked")
		stuck.Detail, stuck.Usage = "permission", []run.ModelUsage{{Model: "unpriced"}}
		others := []supervisor.Status{ended("broken", 3), ended("old", 0), stuck}
		r.fakes[0].changes <- append(others, fresh)
		r.sees(`1 unread`, `^! broken`, `^! stuck .* unknown`, `^\* a-name.* belay/fix-\S* +\+1.2k -999 +\$123.46`, `1 ended agent is folded`)

		r.types("Go")
		r.sees(`^turn 2: done$`, `^Fixed it\.$`, `^    indented$`, `lines 1-21 of 1\d\d`)
		r.asked("read {a-name-that-is-far-too-long 1} 2")
		r.types("G")
		r.sees(`^the end$`)
		r.types("c")
		r.sees(`^\+new\^\[\[8m<U\+202E>$`)

		fresh.UnreadTurn = 0
		r.fakes[0].changes <- append(others[:3:3], fresh)
		r.types("q")
		r.sees(`^  a-name`, `1 ended agent is folded`)
		r.types("k")
		r.sees(`2 ended agents are folded`)
		r.types("/old\r")
		r.sees(`^ +old +exited`)
	})
}

func TestExactWrappingLosesNothing(t *testing.T) {
	for _, text := range []string{"", "    a  b", strings.Repeat("日本 語é  word", 20), strings.Repeat(" ", 50)} {
		for _, width := range []int{2, 7, 40} {
			joined := ""
			for _, l := range styled(plain, text).wrapExactly(width) {
				joined += l[0].text
				if l[0].width() > width {
					t.Errorf("%q is wider than %d", l[0].text, width)
				}
			}
			if joined != text {
				t.Errorf("%q became %q", text, joined)
			}
		}
	}
}
