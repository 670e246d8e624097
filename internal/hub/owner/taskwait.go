package owner

import (
	"context"
	"time"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/olimpyx"
)

// outageLimit is how long AwaitTask goes on asking a hub that has stopped answering.
const outageLimit = 2 * time.Minute

// AwaitTask returns a task once it is completed, failed or cancelled. With an error, it returns the task as last seen.
// A hub sends its owners no events, so it polls.
func (c *Client) AwaitTask(ctx context.Context, id string) (olimpyx.Task, error) {
	task, err := c.Task(ctx, id)
	if err != nil {
		return task, err
	}
	answered := time.Now()
	backoff := wait.Backoff{First: 100 * time.Millisecond, Max: 2 * time.Second}
	for task.Status != "completed" && task.Status != "failed" && task.Status != "cancelled" {
		if !backoff.Sleep(ctx) {
			return task, ctx.Err()
		}
		latest, err := c.Task(ctx, id)
		if err == nil {
			task, answered = latest, time.Now()
		} else if time.Since(answered) > outageLimit {
			return task, err
		}
	}
	return task, nil
}
