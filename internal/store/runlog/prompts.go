package runlog

import (
	"fmt"

	"github.com/belay/belay/internal/model/run"
)

// A Prompts holds, by ID, the result of each send that typed something.
type Prompts map[string]run.Result

// ReadPrompts builds a Ledger from an agent's traces.
func ReadPrompts(history func(each func(run.Event)) error) (Prompts, error) {
	l := Prompts{}
	err := history(func(e run.Event) {
		switch e := e.(type) {
		case *run.Sending:
			l[e.ID] = run.Result{
				Verdict: run.NotSubmitted, SHA256: e.SHA256, ID: e.ID,
				Reason: "the run ended while the prompt was being delivered, so the agent may or may not have taken it",
			}
		case *run.Delivered:
			if e.Verdict != run.NotTyped {
				l[e.ID] = e.Result
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("cannot tell whether the prompt was sent before: %w", err)
	}
	return l, nil
}

// Repeat returns the answer to a send whose ID is in the ledger.
func (l Prompts) Repeat(id, sum string) (run.Result, bool) {
	first, ok := l[id]
	return Repeated(first, sum), ok
}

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
