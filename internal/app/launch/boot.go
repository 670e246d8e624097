// Package launch follows an agent that a command has started: through its first prompt, to the end of its turn,
// or until a signal interrupts the command.
package launch

import (
	"context"

	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/supervisor"
)

// AwaitPrompt waits for the verdict on the first prompt of a run that has booted, if the spec has a prompt.
// It returns an error if the start failed.
func AwaitPrompt(
	ctx context.Context, c *supervisor.Client, spec supervisor.Spec, st supervisor.Status,
) (supervisor.Status, error) {
	prompted := spec.Prompt != "" || spec.Seat.Instructions != ""
	if prompted && st.State.Booted() {
		stuck := []lifecycle.State{lifecycle.Blocked, lifecycle.Ended}
		var err error
		st, err = c.Wait(ctx, supervisor.Condition{Target: TargetOf(st), Prompted: true, Until: stuck, Any: true})
		if err != nil {
			return st, err
		}
	}
	return st, exit.OfBoot(st, prompted)
}

// TargetOf names exactly the run that a status describes.
func TargetOf(st supervisor.Status) supervisor.Target {
	return supervisor.Target{Name: st.Name, Generation: st.Generation}
}
