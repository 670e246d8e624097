package api

import (
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/run"
)

// LatestAnswer is how a manager asks for the answer of an agent's latest turn. The rest of the result is left out.
const LatestAnswer rpc.Method[Target, run.TurnResult] = "answer"

// A TurnQuery names one turn. Its Generation may be any that is kept.
type TurnQuery struct {
	Target
	// Turn counts from 1. Zero means the latest.
	Turn int `json:"turn,omitempty"`
}

// Pick returns the turn from among the results of its run.
func (q TurnQuery) Pick(results []run.TurnResult) (run.TurnResult, error) {
	latest := results[len(results)-1]
	if q.Turn == 0 {
		return latest, nil
	}
	for _, r := range results {
		if r.Turn == q.Turn {
			return r, nil
		}
	}
	switch {
	case latest.Turn == 0:
		return run.TurnResult{}, ErrNotFound.Errorf("%s has no turn %d: none is on record", q.Name, q.Turn)
	case q.Turn > latest.Turn || q.Turn < 0:
		return run.TurnResult{}, ErrNotFound.Errorf("%s has no turn %d: its latest is %d", q.Name, q.Turn, latest.Turn)
	}
	return run.TurnResult{}, ErrNotFound.Errorf("turn %d of %s has been pruned", q.Turn, q.Name)
}
