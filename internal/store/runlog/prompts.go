package runlog

import (
	"fmt"

	"github.com/belay/belay/internal/model/run"
)

// Prompts holds, by ID, the result of each prompt of which anything was typed.
type Prompts map[string]run.Result

// ReadPrompts collects the prompts from an agent's history.
func ReadPrompts(history func(each func(run.Event)) error) (Prompts, error) {
	prompts := Prompts{}
	err := history(func(e run.Event) {
		switch e := e.(type) {
		case *run.Sending:
			prompts[e.ID] = run.Result{
				Verdict: run.NotSubmitted, SHA256: e.SHA256, ID: e.ID,
				Reason: "the run ended while the prompt was being delivered, so the agent may or may not have taken it",
			}
		case *run.Delivered:
			if e.Verdict != run.NotTyped {
				prompts[e.ID] = e.Result
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("cannot tell whether the prompt was sent before: %w", err)
	}
	return prompts, nil
}

// Repeat reports whether a prompt with this ID was sent before. If so, it returns what Repeated does.
func (p Prompts) Repeat(id, sum string) (run.Result, bool) {
	first, ok := p[id]
	return Repeated(first, sum), ok
}

// Repeated returns the result for a prompt that reuses the ID of first: the same result if sum shows that the
// text is the same, and otherwise a refusal.
func Repeated(first run.Result, sum string) run.Result {
	if first.SHA256 != sum {
		return run.Result{
			Verdict: run.NotTyped, SHA256: sum, ID: first.ID,
			Reason: "the id was already used for another text", Hint: "give each prompt an --id of its own",
		}
	}
	first.Repeated = true
	return first
}
