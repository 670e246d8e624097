package tui

import (
	"fmt"
	"slices"
	"testing"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/supervisor"
)

func TestALongQueueLeavesRoomForWhatNeedsAPerson(t *testing.T) {
	inRig(t, []string{"local"}, func(r rig) {
		item := func(name string, reason lifecycle.Reason) supervisor.Status {
			st := agent(name, lifecycle.Ended)
			st.EndReason, st.EndsWhenDone, st.Work = reason, true, &run.Work{Base: "old", Commit: "new"}
			return st
		}
		agents := []supervisor.Status{
			item("cut", lifecycle.Stopped), item("in", lifecycle.Exited), item("ready", lifecycle.Exited),
			{Name: "out", State: lifecycle.Ended, EndReason: lifecycle.Stopped, TreeGone: true},
		}
		agents[1].ExitCode, agents[1].Landed = new(0), &run.Landed{Branch: "main"}
		agents[2].ExitCode = new(0)
		agents[0].LastState = lifecycle.Working
		for i := range 20 {
			agents = append(agents, supervisor.Status{Name: fmt.Sprint("next-", 20-i), State: lifecycle.Queued})
		}
		r.posts <- func() {
			r.hosts[0].queue = &supervisor.QueueSummary{
				Limit: 3, Queued: 5000, Paused: api.PausedByCost, MaxCostUSD: 20, SpentUSD: 21,
			}
			r.updateHost(r.hosts[0], agents)
		}
		r.sees(`1 needs you`, `0 of 3 slots +5000 queued +\$21.00 of \$20.00\npaused at its cap`,
			`^! +cut +interrupted.*\n +ready +done.*\n +next-20 +queued`, `4980 more are queued`, `2 ended agents are folded`)
		r.types("zG")
		r.sees(`^ +in +landed.*\n +out +taken out`)
	})
}

func TestSplitCommand(t *testing.T) {
	got, err := splitCommand(` sh  -c 'echo "$A" *' "" a"b c"`)
	if want := []string{"sh", "-c", `echo "$A" *`, "", "ab c"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	for _, bad := range []string{" ", "say 'hello"} {
		if got, err := splitCommand(bad); err == nil {
			t.Errorf("%q gave %q", bad, got)
		}
	}
}
