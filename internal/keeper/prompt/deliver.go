package prompt

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/agent/attention"
	"github.com/belay/belay/internal/keeper/driver"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

func notTyped(err error) driver.Outcome { return driver.Outcome{Verdict: run.NotTyped, Err: err} }

// deliver takes one job through the driver. It types nothing until the trace says that it is about to,
// so that no later run of the agent types the same prompt again.
func (q *Queue) deliver(life context.Context, j *job) (o driver.Outcome) {
	if life.Err() != nil {
		return notTyped(errEnding) // the driver may never have been attached
	}
	defer context.AfterFunc(life, func() { j.cancel(errEnding) })()
	if j.Await != nil {
		j.Await(j.ctx)
	}
	slot, seen, err := q.reserve(life, j)
	if err == nil {
		defer slot.Release()
	}
	switch {
	case life.Err() != nil:
		err = errEnding
	case err != nil && errors.Is(context.Cause(j.ctx), errWithdrawn):
		err = errWithdrawn
	}
	if err != nil {
		return driver.Outcome{Verdict: run.NotTyped, Err: err, Seen: seen}
	}
	told := q.addPrefaces(j)
	defer func() { told(o.Verdict.OK()) }()
	if err := slot.Prepare(j.Text, j.Raw); err != nil {
		return notTyped(err)
	}
	err = q.config.Record(run.Sending{
		ID:       j.ID,
		SHA256:   j.sum,
		Bytes:    len(j.Text),
		Markers:  attention.CountMarkers(j.Text),
		Standing: attention.Standing(q.config.Harness.Transcript(seen.Screen)),
	})
	if err != nil {
		return notTyped(err)
	}
	q.config.Turns.Typing(j.turnPrompt())
	due, _ := j.ctx.Deadline()
	o = slot.Send(life, max(time.Until(due), api.Overtime(j.Timeout)))
	j.turn = q.config.Turns.Typed(o.Verdict.OK())
	return o
}
