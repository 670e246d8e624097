package runlog

import "github.com/belay/belay/internal/model/run"

// turnChecks adds up the events of checks, by turn.
type turnChecks struct {
	results map[int]run.TurnCheck
	outputs map[int]string
}

func (c *turnChecks) add(event run.Event) {
	if c.results == nil {
		c.results, c.outputs = map[int]run.TurnCheck{}, map[int]string{}
	}
	switch e := event.(type) {
	case *run.CheckOutput:
		c.outputs[e.Turn] = e.Text
	case *run.Checked:
		c.results[e.Turn] = e.TurnCheck
	}
}

// fill gives a turn its check, if the run has one. A check with no result has not passed.
func (c *turnChecks) fill(r *run.TurnResult, facts run.Facts) {
	result, over := c.results[r.Turn]
	switch {
	case over:
		result.Output = c.outputs[r.Turn]
		r.TakeCheck(result)
	case facts.Check == nil || facts.Check.Turn != r.Turn:
	case r.Outcome == run.Done && !r.Closed:
		r.Check = facts.Check
		r.Outcome = run.Unknown // until the check has said
	default:
		r.Check = facts.Check
	}
}
