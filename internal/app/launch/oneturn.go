package launch

import (
	"context"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/supervisor"
)

// Turn ends a run when the agent has finished with its prompt.
type Turn struct {
	Client *supervisor.Client
	// Attended means that a person is there to answer a dialog.
	Attended bool
	// Endless means that there is no prompt, so that only a dialog or a bad key ends the turn.
	Endless bool

	// Over means that the turn ended the run, not the agent. Last and Screen are from that moment.
	Over   bool
	Last   supervisor.Status
	Screen adapters.Screen
}

// Follow returns when the run has ended, or has been stopped because the turn is over.
func (t *Turn) Follow(ctx context.Context, target supervisor.Target) {
	last, err := t.await(ctx, TurnWait{Agents: t.Client, Target: target, Attended: t.Attended})
	if err != nil || last.State == lifecycle.Ended {
		return
	}
	t.Last = last
	t.Screen, _ = t.Client.Read(ctx, target)
	st, err := t.Client.Stop(ctx, target, lifecycle.DefaultGrace)
	t.Over = err == nil && st.EndReason == lifecycle.Stopped
}

func (t *Turn) await(ctx context.Context, w TurnWait) (supervisor.Status, error) {
	until := w.orStuck()
	until.Prompted = !t.Endless
	st, err := t.Client.Wait(ctx, until)
	if err != nil || t.Endless || st.Prompt == nil || !st.Prompt.Verdict.OK() {
		return st, err
	}
	return w.Await(ctx, st.Prompt.Turn)
}
