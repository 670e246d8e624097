package server

import (
	"errors"
	"log"

	"github.com/belay/belay/internal/base/fspath"

	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
)

// endWrites records that a run can write nothing more. Call it before anyone learns of the run's end,
// so that an edit which follows that end counts as the operator's.
func (s *server) endWrites(dir statedir.Run) {
	if err := trust.Of(s.dir).End(dir); err != nil {
		log.Printf("%s: cannot record its end in the ledger: %v", dir, err)
	}
}

// recoverLedger makes the ledger agree with the runs that a new supervisor has found.
// A power cut or an older belay can have left a run out of it, and a deleted folder can have left one in.
func (s *server) recoverLedger(found []*tracked) {
	ledger := trust.Of(s.dir)
	err := ledger.Upgrade()
	isLive, unread := ledger.Live()
	var unfinished []statedir.Run
	for _, t := range found {
		if fspath.MayExist(t.dir.Cleared()) && t.facts.TreeGone {
			continue
		}
		unfinished = append(unfinished, t.dir)
		if !isLive(t.dir) && !t.facts.TreeGone {
			err = errors.Join(err, ledger.Begin(t.dir, t.recipe.View.Write, t.facts.StartedAt))
		}
	}
	if err = errors.Join(err, unread, ledger.EndAllBut(unfinished)); err != nil {
		log.Printf("cannot bring the ledger up to date: %v", err)
	}
}
