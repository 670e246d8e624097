package runs

import (
	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/statedir"
)

// unreadTurn is 0 for a run that a command waits for, since that command tells how it went.
func (s State) unreadTurn(st run.Status) int {
	latest := s.Facts.News.Latest(st)
	if latest <= s.ReadTurn || !s.Facts.Created.Background() {
		return 0
	}
	return latest
}

// MarkRead records that the operator has looked at a turn, or with 0 at all that have finished.
func (r *Run) MarkRead(turn int) (err error) {
	r.update(func(s *State) {
		finished := max(s.Facts.News.Turn, s.Facts.News.WithRun)
		if turn != 0 {
			finished = min(finished, turn)
		}
		if finished > s.ReadTurn {
			s.ReadTurn = finished
			err = atomicfile.WriteJSON(r.Dir.ReadTurn(), finished)
		}
	})
	return err
}

func loadReadTurn(dir statedir.Run) (turn int) {
	_ = atomicfile.ReadJSON(dir.ReadTurn(), &turn) // without it, nothing has been read
	return turn
}
