package runlog

import (
	"slices"
	"testing"
	"time"

	"github.com/belay/belay/internal/model/run"
)

func TestEachTurnKeepsItsOwnWork(t *testing.T) {
	var fold ResultFold
	add := func(event run.Event) { fold.Add(event, time.Unix(1, 0)) }
	brought := func(turn int, commit string) { add(&run.WorkBrought{Turn: turn, Work: run.Work{Commit: commit}}) }
	check := func(want ...string) {
		t.Helper()
		var got []string
		for _, result := range fold.Results(run.Facts{}) {
			got = append(got, result.Work.Commit)
		}
		if !slices.Equal(got, want) {
			t.Errorf("the turns have the work %v, want %v", got, want)
		}
	}

	add(&run.TurnStarted{Turn: 1})
	brought(1, "first")
	brought(0, "undone")
	add(&run.TurnStarted{Turn: 2})
	brought(2, "second")
	check("first", "second")

	brought(0, "at the end")
	check("first", "at the end")
}
