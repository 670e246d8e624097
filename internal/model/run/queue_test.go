package run

import (
	"testing"

	"github.com/belay/belay/internal/model/lifecycle"
)

func TestAnItemThatIsCutOffIsInterrupted(t *testing.T) {
	underWay, over := &Turn{Number: 1}, &Turn{Number: 1, Outcome: Done}
	for name, c := range map[string]struct {
		st   Status
		want Outcome
	}{
		"killed in its turn":     {Status{EndReason: lifecycle.Killed, ExitCode: new(137), Turn: underWay}, Interrupted},
		"killed before a check":  {Status{EndReason: lifecycle.Killed, ExitCode: new(137), Turn: over}, Interrupted},
		"killed after its work":  {Status{EndReason: lifecycle.Killed, Turn: over, TurnsFinished: 1}, Done},
		"crashed":                {Status{EndReason: lifecycle.Killed, ExitCode: new(139), Turn: underWay}, Failed},
		"a script that was told": {Status{EndReason: lifecycle.Stopped, ExitCode: new(0), LastState: lifecycle.Idle}, Interrupted},
	} {
		c.st.State, c.st.EndsWhenDone = lifecycle.Ended, true
		if got := c.st.Judge().Outcome; got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
