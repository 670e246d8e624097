package prompt

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/base/hint"
)

// Between calls do when the agent could take a prompt and its last turn is closed. No prompt or key reaches the agent
// until do returns. It does not wait for a turn that is under way.
func (q *Queue) Between(ctx context.Context, do func()) error {
	slot, _, err := q.config.Driver.Reserve(ctx)
	if err != nil {
		return err
	}
	defer slot.Release()
	if closing := q.config.Turns.Closing(); closing != nil {
		select {
		case <-closing:
		case <-ctx.Done():
			return hint.With(errors.New("its last turn is still being checked"), "wait for that with belay wait NAME")
		}
	}
	do()
	return nil
}

// CloseIfIdle refuses all later prompts, if none is waiting or being typed and done then holds.
// It reports whether it has done so.
func (q *Queue) CloseIfIdle(done func() bool) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, j := range q.jobs {
		select {
		case <-j.done:
		default:
			return false
		}
	}
	q.refusing = done()
	return q.refusing
}
