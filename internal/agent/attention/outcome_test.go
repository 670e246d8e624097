package attention

import (
	"testing"
	"time"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

func TestARunThatWasStoppedEndedWellOnlyIfItsTurnDid(t *testing.T) {
	for turn, want := range map[run.Outcome]string{run.Done: idle, run.Failed: blocked, "": blocked} {
		var o Observation
		o.Status = run.Status{State: lifecycle.Ended, EndReason: lifecycle.Stopped, Turn: &run.Turn{Outcome: turn}}
		if got := Of(o, api.Watch{Audit: time.Hour}, nil).State; got != want {
			t.Errorf("after a turn that is %q it is %s, want %s", turn, got, want)
		}
	}
}
