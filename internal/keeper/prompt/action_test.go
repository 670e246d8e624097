package prompt

import (
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

func TestOnlyDeclaredActionsAreDoneAndKeysDoNotWaitForPrompts(t *testing.T) {
	withQueue(t, &fakeDriver{busy: true}, func(t *testing.T, q *Queue) {
		var pressed []string
		actions := &Actions{
			Agent:        "dev",
			Declared:     map[string]spec.Action{"ask": {Prompt: spec.InputMark}, "cancel": {Keys: []string{"C-c"}}},
			Queue:        q,
			Record:       func(run.Event) {},
			AwaitRunning: func(context.Context) error { return nil },
			Expand:       strings.TrimSpace,
			Press: func(_ context.Context, keys []string) error {
				pressed = append(pressed, keys...)
				return nil
			},
		}
		do := func(name, input string) (run.Controlled, error) {
			return actions.Do(t.Context(), api.ControlParams{Action: name, Input: input, Timeout: time.Hour})
		}
		for name, input := range map[string]string{"other": "", "ask": "", "cancel": "now"} {
			if e, err := do(name, input); err == nil {
				t.Errorf("%s with %q gave %+v", name, input, e)
			}
		}
		var waiting sync.WaitGroup
		defer waiting.Wait()
		ask := func() { _, _ = do("ask", "why") }
		for range maxActions - 1 {
			waiting.Go(ask)
		}
		synctest.Wait()
		if e, err := do("cancel", ""); err != nil || e.Outcome != run.Sent || len(pressed) != 1 {
			t.Errorf("behind prompts, keys gave %+v, %v", e, err)
		}
		waiting.Go(ask)
		synctest.Wait()
		if e, _ := do("cancel", ""); e.Outcome != run.NotTyped || len(pressed) != 1 {
			t.Errorf("over the limit, keys gave %+v", e)
		}
	})
}
