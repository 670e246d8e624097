package undo

import (
	"fmt"
	"slices"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

// A history is what the traces say of the turns that an undo can reach: those of one run, or of all runs in a clone.
type history struct {
	// steps are the turns and the undos, oldest first.
	steps   []step
	reached []run.Reached
	// undone has the result of each undo, by its request.
	undone map[string]run.Undone
	// work is the last that was recorded. It is nil until there is any.
	work *run.Work
	// pruned means that some records are gone.
	pruned bool
}

// A step is a turn, or with turn 0 an undo.
type step struct {
	turn int
	// before is the clone's state. It is zero for the clone's start, and unknown says why there is none.
	before  run.CloneState
	unknown string
}

func readHistory(latest statedir.Run) (*history, error) {
	h := &history{undone: map[string]run.Undone{}}
	for r := runlog.RunOfTurn(latest, 1); ; r = r.Agent().Run(r.Generation() + 1) {
		if r != latest && !fspath.MayExist(string(r)) {
			h.add(&run.Pruned{})
		} else if err := runlog.Events(r, h.add); err != nil {
			return nil, fmt.Errorf("cannot read its trace: %w", err)
		}
		if r == latest {
			return h, nil
		}
	}
}

func (h *history) add(event run.Event) {
	switch e := event.(type) {
	case *run.TurnStarted:
		if e.Turn > h.lastTurn() {
			h.steps = append(h.steps, h.stepAt(e.Turn))
		}
	case *run.Undoing:
		h.steps = append(h.steps, step{before: e.From})
	case *run.Undone:
		h.undone[e.Request] = *e
	case *run.WorkBrought:
		h.work = &e.Work
	case *run.Reached:
		h.reached = append(h.reached, *e)
	case *run.Pruned:
		h.pruned = true
		h.work = &run.Work{Error: "its record has been pruned"}
	}
}

func (h *history) stepAt(turn int) step {
	switch {
	case h.work == nil:
		return step{turn: turn}
	case !h.work.Brought():
		return step{turn: turn, unknown: h.work.Error}
	}
	return step{turn: turn, before: stateOf(*h.work)}
}

func stateOf(w run.Work) run.CloneState {
	return run.CloneState{Commit: w.Commit, Tree: w.Tree, Head: w.Head, Branch: w.HeadBranch}
}

func (h *history) lastTurn() (turn int) {
	for _, s := range h.steps {
		turn = max(turn, s.turn)
	}
	return turn
}

// hostsSince lists the hosts that were reached in a turn or after it.
func (h *history) hostsSince(turn int) []string {
	hosts := []string{}
	for _, e := range h.reached {
		if turn > 0 && e.Turn >= turn {
			hosts = append(hosts, e.Target)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}
