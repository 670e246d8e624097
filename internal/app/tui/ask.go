package tui

import (
	"context"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/policies"
)

// readingTime is how long a question is on the screen before a key can answer it. An agent chooses when it asks, and
// must not get a key that was meant for the question before.
const readingTime = 300 * time.Millisecond

// A question is a refused connection that waits for the operator.
type question struct {
	row row
	run.Asked
	// since is when it was first drawn.
	since time.Time
}

// attend tells a host that a person is here to answer, except while the operator is attached to an agent.
func (c *console) attend(ctx context.Context, h *host) {
	for ctx.Err() == nil {
		if _, err := c.attached.Until(ctx, func(attached bool) bool { return !attached }); err != nil {
			return
		}
		call, leave := context.WithCancel(ctx)
		go func() {
			_, _ = c.attached.Until(call, func(attached bool) bool { return attached })
			leave()
		}()
		_ = h.Client.Attend(call) // with an older supervisor, nothing asks
		left := call.Err() != nil
		leave()
		if !left && !wait.Sleep(ctx, firstRetry) {
			return
		}
	}
}

// chooseQuestion picks the question to draw: the same while it lasts, and then the oldest, whatever the filter shows.
func (c *console) chooseQuestion(now time.Time) {
	var open []question
	for _, h := range c.hosts {
		for i, st := range h.agents {
			for _, asked := range st.Asking {
				if !h.stale() && c.mode == nil {
					open = append(open, question{row{h, &h.agents[i]}, asked, now})
				}
			}
		}
	}
	isShown := func(q question) bool {
		return c.question != nil && q.row.key() == c.question.row.key() && q.Until.Equal(c.question.Until)
	}
	switch {
	case len(open) == 0:
		c.question = nil
	case !slices.ContainsFunc(open, isShown):
		c.question = new(slices.MinFunc(open, func(a, b question) int { return a.Until.Compare(b.Until) }))
	}
}

// questionLines wraps the question, because the end of a name is what matters.
func (c *console) questionLines(cols int) []line {
	q := c.question
	if q == nil {
		return nil
	}
	text := c.label(q.row.key()) + " wants to reach " + q.Rule
	if q.Rule != q.Target {
		text += ", the address of " + q.Target
	}
	return append(styled(waiting, text).wrap(cols), line{styled(bold, "y allow  Y always  n refuse")})
}

// takeQuestion returns the question on the screen and its rule, if the operator has had time to read it.
func (c *console) takeQuestion() (q question, rule policies.Rule, ok bool) {
	if c.question == nil || time.Since(c.question.since) < readingTime {
		return q, rule, false
	}
	rule, err := policies.ParseRule(c.question.Rule)
	return *c.question, rule, err == nil
}

func (c *console) allow(ctx context.Context, always bool) {
	if q, rule, ok := c.takeQuestion(); ok {
		c.start(ctx, q.row, "answering", func() (string, error) {
			given, err := q.row.host.Client.Allow(ctx, q.row.target(), rule, always)
			if always {
				return "may reach " + q.Rule + ", which is now in " + given.File, err
			}
			return "may reach " + q.Rule, err
		})
	}
}

func (c *console) decline(ctx context.Context) {
	if q, rule, ok := c.takeQuestion(); ok {
		c.start(ctx, q.row, "answering", func() (string, error) {
			_, err := q.row.host.Client.Decline(ctx, q.row.target(), rule)
			return "was refused " + q.Rule, err
		})
	}
}
