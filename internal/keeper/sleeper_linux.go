package keeper

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/belay/belay/internal/hub/inbox"
	"github.com/belay/belay/internal/keeper/delivery"
	"github.com/belay/belay/internal/model/run"
)

// A generic program gets less time to take a prompt: it may be a script that
// reads no input, whose next listen waits for the prompt to be withdrawn.
const (
	wakeTimeout        = 30 * time.Second
	genericWakeTimeout = 4 * time.Second
)

// sleeper is the agent as its inbox sees it.
type sleeper struct{ *delivery.Queue }

func (s sleeper) Prompt(ctx context.Context, text string) error {
	r := delivery.Request{ID: "inbox-" + strings.ToLower(rand.Text()[:12]), Text: text, Sender: "inbox", Timeout: wakeTimeout}
	if s.Profile.Generic {
		r.Timeout = genericWakeTimeout
	}
	switch answer := s.Send(ctx, r); {
	case answer.Verdict.OK():
		return nil
	case answer.Verdict == run.NotTyped:
		return errors.New(answer.Reason)
	case answer.Unread:
		return inbox.ErrUnread
	}
	return inbox.ErrUnproved
}
