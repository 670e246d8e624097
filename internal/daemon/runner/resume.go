package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
)

// slotPatience is how long a send waits for the queue to start its item, before it answers that the item waits.
const slotPatience = time.Second

// Slots is what a Runner needs of the queue.
type Slots interface {
	// Requeue has an item that has ended wait for a slot, and then calls Resume. It is safe to repeat.
	// isItem is false for an agent that is not from the queue.
	Requeue(name string, f spec.FollowUp) (isItem bool, err error)
	// InputWaits reports whether an item has a prompt from Requeue that has yet to get its run.
	InputWaits(name string) bool
	// Find returns the item with this name.
	Find(name string) (api.QueueItem, bool)
}

// FollowUp is Send, except that an agent which has ended in a clone is resumed for the prompt. It is safe to repeat.
func (rn *Runner) FollowUp(ctx context.Context, p api.SendParams) (run.Result, error) {
	r, err := rn.Runs.Find(p.Target)
	if err != nil || r.Recipe.Clone == nil {
		return rn.Send(ctx, p)
	}
	if err := checkSendID(p.ID); err != nil {
		return run.Result{}, err
	}
	if state := r.State(); !state.CleanedUp() {
		if state.Facts.Created.FollowUp == p.ID {
			return awaitFollowUp(ctx, r, p)
		}
		result, err := rn.Send(ctx, p)
		if err != nil || !cameTooLate(ctx, r, result) {
			return result, err
		}
	}
	if result, ok, err := sentBefore(r, p); ok || err != nil {
		return result, err
	}
	next, err := rn.resumeOrRequeue(ctx, r, spec.FollowUp{ID: p.ID, Text: p.Text, Raw: p.Raw})
	switch {
	case err != nil && rn.Life.Exiting():
		return run.Result{}, err
	case err != nil:
		return refusal(p, err), nil
	case next == nil:
		reason := p.Name + " gets the prompt when the queue has a slot for it"
		return run.Result{Verdict: run.Queued, SHA256: run.PromptSum(p.Text), ID: p.ID, Reason: reason}, nil
	case next.Facts().Created.FollowUp != p.ID: // another send has resumed it first
		p.Generation = 0
		return rn.FollowUp(ctx, p)
	}
	return awaitFollowUp(ctx, next, p)
}

// cameTooLate reports whether a prompt was refused because its run had just finished its work. If so, it waits for
// the end of that run. A prompt that an operator's stop has cut off must not bring the agent back.
func cameTooLate(ctx context.Context, r *runs.Run, result run.Result) bool {
	f := r.Facts()
	ending := result.Reason == run.RunEnding || f.State == lifecycle.Stopping || f.Ended != nil
	if result.Verdict != run.NotTyped || !f.Created.EndWhenDone || !ending {
		return false
	}
	state, err := r.Until(ctx, runs.State.CleanedUp)
	return err == nil && !state.NoRestart
}

// resumeOrRequeue returns the run that follows last, or nil if that has to wait for a slot.
func (rn *Runner) resumeOrRequeue(ctx context.Context, last *runs.Run, f spec.FollowUp) (*runs.Run, error) {
	if err := checkResumable(last.State(), f); err != nil {
		return nil, err
	}
	if rn.Slots != nil {
		isItem, err := rn.Slots.Requeue(last.Name(), f)
		if err != nil {
			return nil, err
		}
		if isItem {
			return rn.awaitSuccessor(ctx, last)
		}
	}
	next, err := rn.Resume(last.Name(), "", f)
	if current := rn.Runs.Current(last.Name()); err != nil && current != nil && current != last {
		return current, nil
	}
	return next, err
}

// awaitSuccessor returns the run that the queue starts after last, or nil if the item is still on its way.
func (rn *Runner) awaitSuccessor(ctx context.Context, last *runs.Run) (*runs.Run, error) {
	ctx, cancel := context.WithTimeout(ctx, slotPatience)
	defer cancel()
	if _, err := last.Until(ctx, func(s runs.State) bool { return s.Superseded }); err != nil {
		item, _ := rn.Slots.Find(last.Name())
		if item.State == api.ItemEnded && !last.State().Superseded {
			return nil, hint.With(fmt.Errorf("%s was not resumed: %s", item.Name, item.Why), "%s", item.Hint)
		}
		return nil, nil
	}
	release := rn.Runs.Claim(last.Name()) // which the launch holds until it is complete
	defer release()
	return rn.Runs.Current(last.Name()), nil
}

// Resume starts the next run of an agent that has ended in a clone. That run goes on with the conversation, takes the
// prompt, and ends when the turn and its check are over. A repeated request gets the run that it has already made.
func (rn *Runner) Resume(name, requestID string, f spec.FollowUp) (*runs.Run, error) {
	return rn.launchNext(name, requestID, rn.withCurrentPrices(func(last *runs.Run) (launchRequest, error) {
		if last == nil {
			return launchRequest{}, api.ErrNotFound.Errorf("cannot resume %s: it has been removed", name)
		}
		state := last.State()
		if err := checkResumable(state, f); err != nil {
			return launchRequest{}, err
		}
		created := run.Created{Request: requestID, Operator: true, FollowUp: f.ID, EndWhenDone: true}
		created.CarrySpending(state.Facts)
		q, err := successorOf(state, created)
		q.followUp = &f
		return q, err
	}))
}

// checkResumable returns the reason why an agent cannot be started again for a prompt, if there is one.
func checkResumable(last runs.State, f spec.FollowUp) error {
	recipe, st := last.Run.Recipe, last.Status()
	refuse := func(why, advice string) error {
		return hint.With(api.ErrEnded.Errorf("%s has ended, and cannot be resumed: %s", st.Name, why), "%s", advice)
	}
	h, err := harness.New(recipe.Harness)
	if err != nil {
		return err
	}
	own := h.OwnPrompt(recipe.Command)
	prompted := recipe.Prompt != "" || st.Turn != nil || last.Facts.Created.FollowUp != ""
	switch {
	case !last.CleanedUp():
		return api.NameInUseError(st)
	case recipe.Clone == nil || last.Phase == runs.Backoff:
		return runs.EndedError(st)
	case !st.TreeGone:
		return refuse("its processes were not seen to end", "see belay status NAME")
	case st.StoppedBy() != "":
		return refuse(fmt.Sprintf("the hub has stopped it (%s)", st.StoppedBy()), "only belay restart NAME brings it back")
	case st.EndReason == lifecycle.BudgetExhausted:
		return refuse("it has spent its budget", "belay restart NAME gives it a new one")
	case last.Foreground():
		return refuse("belay keeps no keys of a foreground run",
			"repeat belay run with the name NAME and the new prompt, which works in the same clone")
	case own.Headless != "" || own.Given:
		return refuse("its command holds a prompt, which it would carry out again",
			"next time, give belay the prompt with --prompt")
	case recipe.Harness.Generic && !prompted:
		return refuse("its program has never taken a prompt", "belay restart NAME runs it again")
	}
	_, err = harness.CleanPrompt(f.Text, f.Raw, h)
	return err
}

// awaitFollowUp returns the verdict on the prompt that a run was started for.
func awaitFollowUp(ctx context.Context, r *runs.Run, p api.SendParams) (run.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, api.VerdictLimit(p.Timeout)-slotPatience)
	defer cancel()
	state, err := r.Until(ctx, func(s runs.State) bool { return s.Facts.Prompt != nil || s.CleanedUp() })
	st := state.Status()
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return run.Result{}, api.MaybeSentError(fmt.Errorf("%s was resumed, but is still %s", st.Name, st.State), p.ID)
	case err != nil:
		return run.Result{}, err
	case st.Prompt == nil || !state.Facts.Launched:
		if result, ok, err := sentBefore(r, p); ok || err != nil {
			return result, err
		}
		err := fmt.Errorf("%s was resumed, but ended first (%s): %s", st.Name, st.EndReason, st.Error)
		return refusal(p, hint.With(err, "see belay status NAME")), nil
	case st.Prompt.SHA256 != run.PromptSum(p.Text):
		return runlog.Repeated(*st.Prompt, run.PromptSum(p.Text)), nil
	}
	result := *st.Prompt
	if state.Facts.Created.Resume == "" {
		result.Note = st.Name + " has no conversation to resume, so it has started afresh, with its files as they were"
	}
	return result, nil
}

// turnsBefore returns the number of the last turn in a clone that the next run goes on in, or else 0.
func turnsBefore(last *runs.Run, next spec.Resolved) int {
	if last == nil || last.Recipe.Clone == nil || next.Clone == nil {
		return 0
	}
	f := last.Facts()
	results, _ := runlog.Results(last.Dir) // with damage, it has the turns up to there
	return max(f.Created.TurnsBefore, f.Turn.Latest(), results[len(results)-1].Turn)
}
