package prompt

import (
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/keeper/driver"
	"github.com/belay/belay/internal/keeper/turn"
)

var errClosing = hint.With(errors.New("the agent's last turn is still being checked"), "allow it a longer --timeout")

// FollowUp queues a further attempt ahead of all other prompts. The function that it returns waits for the verdict.
func (q *Queue) FollowUp(p turn.Prompt) (wentIn func() bool) {
	answer := q.Add(Request{ID: p.ID, Text: p.Text, Sender: "belay", Timeout: bootTimeout, attempt: p.Attempt})
	return func() bool { return answer().Verdict.OK() }
}

// reserve waits until the agent can take a prompt and its last turn is closed. It delivers any further attempts of
// that turn first.
func (q *Queue) reserve(life context.Context, j *job) (driver.Slot, driver.Seen, error) {
	for {
		slot, seen, err := q.config.Driver.Reserve(j.ctx)
		if err != nil {
			return nil, seen, err
		}
		closing := q.config.Turns.Closing()
		var attempt *job
		if closing == nil {
			attempt = q.claimAttempt()
			if attempt == nil {
				return slot, seen, nil
			}
		}
		slot.Release() // a person may type meanwhile
		if attempt != nil {
			q.finish(attempt, q.deliver(life, attempt))
			continue
		}
		select {
		case <-closing:
		case <-j.ctx.Done():
			return nil, seen, errClosing
		}
	}
}

// claimAttempt claims a further attempt, if one waits.
func (q *Queue) claimAttempt() *job {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.IndexFunc(q.waiting, func(j *job) bool { return j.attempt > 0 })
	if i < 0 || !q.waiting[i].claim() {
		return nil
	}
	return q.waiting[i]
}

// turnPrompt is the job's prompt, as its turn records it.
func (j *job) turnPrompt() turn.Prompt {
	p := turn.Prompt{ID: j.ID, Text: j.Text, Asked: j.Text, Attempt: j.attempt}
	if j.asked != nil {
		p.Asked = *j.asked
	}
	return p
}
