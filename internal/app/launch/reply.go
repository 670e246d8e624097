package launch

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/feed"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/supervisor"
)

// AwaitReply waits for the turn that a delivered prompt started, and returns the result of its last attempt.
// The status is zero if the prompt was a repeat of one that an earlier run took.
func AwaitReply(
	ctx context.Context, c *supervisor.Client, name string, sent supervisor.Result,
) (result supervisor.TurnResult, st supervisor.Status, err error) {
	if sent.Verdict == run.Queued {
		if sent, err = awaitSlot(ctx, c, name, sent); err != nil {
			return result, st, err
		}
	}
	overview, err := c.Status(ctx, supervisor.Target{Name: name})
	if err != nil {
		return result, st, err
	}
	current := TargetOf(overview.Agents[0])
	target, err := findRun(ctx, c, current, sent)
	if err == nil && target == current {
		st, err = TurnWait{Agents: c, Target: target}.Await(ctx, sent.Turn)
	}
	if err == nil && st.EndsWhenDone && st.HasFinished(sent.Turn) {
		// So the next command, such as belay land, finds it ended, unless another prompt keeps it going.
		until := []lifecycle.State{lifecycle.Ended, lifecycle.Working, lifecycle.Blocked}
		_, _ = c.Wait(ctx, supervisor.Condition{Target: target, Until: until}) // the result is complete either way
	}
	for turn := sent.Turn; err == nil; turn++ {
		result, err = c.TurnResult(ctx, target, turn)
		if !result.Retried {
			break
		}
	}
	return result, st, err
}

// awaitSlot returns the verdict on a prompt that had to wait in the queue.
func awaitSlot(
	ctx context.Context, c *supervisor.Client, name string, queued supervisor.Result,
) (supervisor.Result, error) {
	st, err := c.Wait(ctx, supervisor.Condition{
		Target: supervisor.Target{Name: name}, Prompted: true, Until: []lifecycle.State{lifecycle.Ended}, Any: true,
	})
	if err != nil {
		return queued, err
	}
	sent := st.Prompt
	if sent == nil || sent.ID != queued.ID { // its keeper gave no verdict, or another run has followed
		prompts, err := readPrompts(ctx, c, name)
		if err != nil {
			return queued, err
		}
		typed, ok := prompts.Repeat(queued.ID, queued.SHA256)
		if !ok {
			return queued, neverTyped(ctx, c, name)
		}
		sent = &typed
	}
	if !sent.Verdict.OK() {
		return queued, exit.OfPrompt(name, *sent)
	}
	return *sent, nil
}

// neverTyped says why an agent's traces lack a prompt that was queued for it.
func neverTyped(ctx context.Context, c *supervisor.Client, name string) error {
	if _, err := c.Status(ctx, supervisor.Target{Name: name}); err != nil { // its traces may have gone with it
		return fmt.Errorf("cannot tell whether %s got the prompt: %w", name, err)
	}
	err := fmt.Errorf("%s did not get the prompt: it was taken out of the queue, or could not start", name)
	return hint.With(err, "see belay status %s", name)
}

// readPrompts returns the prompts of which an agent's traces say that anything was typed.
func readPrompts(ctx context.Context, c *supervisor.Client, name string) (runlog.Prompts, error) {
	return runlog.ReadPrompts(func(each func(run.Event)) error {
		return c.Events(ctx, supervisor.EventQuery{Names: []string{name}}, func(e supervisor.Event) error {
			if e.Kind == feed.Damaged {
				return errors.New(e.Text)
			}
			event, err := run.Decode(e.Kind, e.Data)
			if event != nil && err == nil {
				each(event)
			}
			return err
		})
	})
}

// findRun returns the run that took a prompt.
func findRun(
	ctx context.Context, c *supervisor.Client, current supervisor.Target, sent supervisor.Result,
) (supervisor.Target, error) {
	if !sent.Repeated || sent.Turn == 0 {
		return current, nil
	}
	for t := current; t.Generation > 0; t.Generation-- {
		if result, err := c.TurnResult(ctx, t, sent.Turn); err == nil && result.PromptID == sent.ID {
			t.Generation = result.Generation
			return t, nil
		}
	}
	return current, fmt.Errorf("cannot find the turn of the prompt %.60q: it may have been pruned", sent.ID)
}
