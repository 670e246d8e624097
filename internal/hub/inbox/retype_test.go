package inbox

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"
)

// scripted is an agent whose prompts all end in the same way.
type scripted struct {
	mu     sync.Mutex
	result func(ctx context.Context) error
	typed  []string
}

func (s *scripted) Ready(ctx context.Context) error { return ctx.Err() }

func (s *scripted) Prompt(ctx context.Context, text string) error {
	s.mu.Lock()
	s.typed = append(s.typed, text)
	result := s.result
	s.mu.Unlock()
	return result(ctx)
}

func (s *scripted) answer(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.result = func(context.Context) error { return err }
}

// count returns how many prompts held the text.
func (s *scripted) count(text string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Count(strings.Join(s.typed, "\n"), text)
}

// live starts a run, wakes the agent for five minutes, and ends the waking.
func (r *rig) live(agent Prompter) {
	r.run(false)
	ctx, cancel := context.WithTimeout(r.Context(), 5*time.Minute)
	defer cancel()
	r.Wake(ctx, agent, false)
}

func TestAPromptThatMayHaveRunIsNeverTypedAgain(t *testing.T) {
	withRig(t, func(r *rig) {
		agent := &scripted{}
		agent.answer(ErrUnproved)
		first := r.server.Say(r.room, "first")
		r.live(agent)
		second := r.server.Say(r.room, "second")
		r.live(agent)
		if agent.count(first) != 1 || agent.count(second) != 1 {
			t.Errorf("typed: %q", agent.typed)
		}
		r.unacknowledged(2)
		r.hear("", true, first, second)
		r.unacknowledged(0)
	})
}

func TestTheNextPromptSaysWhereUnprovedEventsAre(t *testing.T) {
	withRig(t, func(r *rig) {
		agent := &scripted{}
		agent.answer(ErrUnproved)
		missed := r.server.Say(r.room, "missed")
		r.live(agent)
		agent.answer(nil)
		next := r.server.Say(r.room, "next")
		r.live(agent)
		r.unacknowledged(0)
		_, cursor, found := strings.Cut(agent.typed[len(agent.typed)-1], "olimpyx listen --after ")
		if !found || agent.count(missed) != 1 {
			t.Fatalf("typed: %q", agent.typed)
		}
		r.hear(cursor, true, missed, next)

		r.server.Say(r.room, "later")
		r.live(agent)
		if len(agent.typed) != 3 || agent.count("listen --after") != 1 {
			t.Errorf("typed: %q", agent.typed)
		}
	})
}

func TestRedeliveryHasABound(t *testing.T) {
	for name, result := range map[string]func(context.Context) error{
		"the agent does not read": func(context.Context) error { return ErrUnread },
		"each run ends in the prompt": func(ctx context.Context) error {
			<-ctx.Done()
			return ErrUnproved
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				agent := &scripted{result: result}
				message := r.server.Say(r.room, "hello")
				for range maxTries + 2 {
					r.live(agent)
				}
				if got := agent.count(message); got != maxTries {
					t.Errorf("it was typed %d times, want %d", got, maxTries)
				}
				r.hear("", true, message)
			})
		})
	}
}

func TestARefusedPromptUsesNoTry(t *testing.T) {
	withRig(t, func(r *rig) {
		agent := &scripted{}
		agent.answer(errors.New("someone is typing"))
		r.server.Say(r.room, "hello")
		r.live(agent)
		agent.answer(nil)
		r.live(agent)
		r.unacknowledged(0)
	})
}
