package runlog

import "github.com/belay/belay/internal/model/run"

// turnSpending shares out a run's charges among its turns, so that they add up to the run's. A charge belongs to the
// latest turn that had started, and one before any turn to the first.
type turnSpending struct {
	// before is the number of the turn before the run's first.
	before, latest int
	byTurn         map[int]run.Spend
	// typing means that a prompt may be about to start a turn, and held is what was spent since it was typed.
	typing bool
	held   run.Spend
	// cut is the turn some of whose charges may have been pruned.
	cut int
}

func (s *turnSpending) add(event run.Event) {
	switch e := event.(type) {
	case *run.Created:
		s.before = e.TurnsBefore
	case *run.TurnStarted:
		s.latest = e.Turn
		s.typing = false
	case *run.Sending:
		s.typing = true
	case *run.Delivered, *run.Ended:
		s.typing = false
	case *run.Pruned:
		s.cut = max(s.latest, s.before+1)
	}
	s.held = s.held.Plus(run.ChargesOf(event))
	if len(s.held) > 0 && !s.typing {
		if s.byTurn == nil {
			s.byTurn = map[int]run.Spend{}
		}
		turn := max(s.latest, s.before+1)
		s.byTurn[turn] = s.byTurn[turn].Plus(s.held)
		s.held = nil
	}
}

func (s *turnSpending) fill(result *run.TurnResult, facts run.Facts) {
	spent := s.byTurn[result.Turn]
	switch result.Turn {
	case 0:
		spent = facts.Spent()
	case s.cut:
		return
	}
	result.Usage, result.CostUSD, result.CostReported = spent.Usage(), spent.Cost(), spent.Reported()
}
