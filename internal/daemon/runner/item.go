package runner

import (
	"cmp"
	"fmt"

	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

// goOn comes before the prompt of an item that is tried again.
const goOn = "Your last try at this did not end well. Your files are as you left them: look at what is there, " +
	"and finish the work, with anything that you were asked for after it."

// Items is what a Runner tells and asks the queue, which owns the names of its items.
type Items interface {
	// CheckFree returns an error if the name is an item's.
	CheckFree(name string) error
	// Adopt is told of every new run.
	Adopt(name string, generation int)
	// Forget removes the item of an agent that is about to be removed. It refuses if that has work to do.
	Forget(name string) error
}

// checkNotAnItem refuses a name that belongs to the queue.
func (rn *Runner) checkNotAnItem(name string) error {
	if rn.Items == nil {
		return nil
	}
	return rn.Items.CheckFree(name)
}

// forgetItem takes an agent that is about to go out of the queue, if it is an item.
func (rn *Runner) forgetItem(name string) error {
	if rn.Items == nil {
		return nil
	}
	return rn.Items.Forget(name)
}

// An ItemStart asks for the run of a queued item.
type ItemStart struct {
	Request string
	Recipe  spec.Resolved
	Secrets spec.Secrets
	// After is the generation that the run must follow, or 0.
	After int
	// FollowUp, if set, is the prompt to repeat in place of the recipe's.
	FollowUp *spec.FollowUp
	// Automatic keeps the item's budget from being renewed.
	Automatic bool
}

// StartItem starts an item's first run, or one that tries its work again. The run ends by itself when the work is
// done. A repeated request gets the run that it has already made.
func (rn *Runner) StartItem(s ItemStart) (*runs.Run, error) {
	name := s.Recipe.Name
	return rn.launchNext(name, s.Request, rn.withCurrentPrices(func(last *runs.Run) (launchRequest, error) {
		created := run.Created{Request: s.Request, Operator: !s.Automatic, EndWhenDone: true}
		fresh := launchRequest{recipe: s.Recipe, secrets: &s.Secrets, created: created}
		if last == nil && s.After == 0 {
			return fresh, nil
		}
		if last == nil {
			return fresh, fmt.Errorf("cannot start %s again: its earlier runs have been removed", name)
		}
		state := last.State()
		if !state.CleanedUp() || last.Dir.Generation() != s.After {
			return fresh, api.NameInUseError(state.Status())
		}
		if !state.Facts.TreeGone {
			return fresh, fmt.Errorf("cannot start %s again: its processes were not seen to end", name)
		}
		if s.Automatic {
			fresh.created.CarrySpending(state.Facts)
		}
		if f := state.Facts; !f.Launched && f.Created.Resume == "" && s.FollowUp == nil {
			return fresh, nil
		}
		return s.again(state, fresh.created)
	}))
}

// again asks for a run that goes on with the last one's conversation, or else starts on the work anew.
func (s ItemStart) again(last runs.State, created run.Created) (launchRequest, error) {
	q, err := successorOf(last, created)
	if err != nil {
		return q, err
	}
	if f := s.FollowUp; f != nil {
		_, typed, err := sentBefore(last.Run, api.SendParams{ID: f.ID, Text: f.Text})
		if err != nil || !typed { // it goes in as it was sent, so that a repeat of the send is known as one
			q.created.FollowUp, q.followUp = f.ID, f
			return q, err
		}
	}
	first := spec.Expand(q.recipe.Prompt, last.Facts.RunID, s.After, last.Run.Dir.Agent().Home())
	prompt := *cmp.Or(s.FollowUp, &spec.FollowUp{Text: first})
	prompt.ID = s.Request
	f := last.Facts
	begun := f.Turn != nil || f.Created.FollowUp != "" || s.FollowUp != nil
	if !begun || prompt.Text == "" {
		q.created.Resume = "" // so that the recipe's prompt goes in as it would the first time
		return q, nil
	}
	switch {
	case q.recipe.Harness.Generic || prompt.Raw:
	case s.FollowUp == nil && q.created.Resume == "": // the keeper puts the recipe's prompt first
		prompt.Text = goOn
	default:
		prompt.Text = goOn + "\n\n" + prompt.Text
	}
	q.created.FollowUp = prompt.ID
	q.followUp = &prompt
	return q, nil
}
