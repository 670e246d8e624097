package prompt

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/belay/belay/internal/hub/inbox"
	"github.com/belay/belay/internal/model/run"
)

// A generic program gets less time to take a prompt: it may be a script that
// reads no input, whose next listen waits for the prompt to be withdrawn.
const (
	wakeTimeout        = 30 * time.Second
	genericWakeTimeout = 4 * time.Second
)

// InboxPrompter wakes an agent with prompts about its inbox. It implements [inbox.Prompter].
type InboxPrompter struct {
	Queue *Queue
	// Generic means that the agent is not a known harness.
	Generic bool
}

// Ready returns once a prompt would not have to wait.
func (p InboxPrompter) Ready(ctx context.Context) error { return p.Queue.config.Driver.Ready(ctx) }

// Prompt sends the text, and says in the inbox's terms what came of it.
func (p InboxPrompter) Prompt(ctx context.Context, text string) error {
	r := Request{ID: "inbox-" + strings.ToLower(rand.Text()[:12]), Text: text, Sender: "inbox", Timeout: wakeTimeout}
	if p.Generic {
		r.Timeout = genericWakeTimeout
	}
	answer := p.Queue.Send(ctx, r)
	switch {
	case answer.Verdict.OK():
		return nil
	case answer.Verdict == run.NotTyped:
		return errors.New(answer.Reason)
	case answer.Unread:
		return inbox.ErrUnread
	}
	return inbox.ErrUnproved
}
