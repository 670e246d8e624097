package keeper

import (
	"context"
	"log/slog"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/keeper/turn"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/work"
)

// A courier brings the work of an agent that has a clone back to the operator's repository.
type courier struct {
	k *keeper
	// final means that the work has come back since the agent's processes ended.
	final bool
}

func (c *courier) config() work.Config {
	k := c.k
	return work.Config{
		Agent: k.recipe, Secrets: k.secrets, Dir: k.dir.Agent(), Executable: k.created.Executable, InProcess: true,
	}
}

// afterTurn is the step before the turn's check, so that the check is of the same files.
func (c *courier) afterTurn(_ context.Context, ended *turn.Ended) {
	if !ended.Briefing {
		c.bring(ended.Number)
	}
}

// afterRun is called when every turn is closed.
func (c *courier) afterRun() {
	if !c.final && c.k.journal.Facts().Launched {
		c.bring(0)
	}
}

func (c *courier) bring(number int) {
	k := c.k
	if k.recipe.Clone == nil {
		return
	}
	defer proc.TrimSoon()
	defer k.observer.Calling()() // a paused agent has not stalled
	dead := false
	select {
	case <-k.checker.killed:
		dead = true
	default:
	}
	brought := work.Bring(k.stop.overdue, c.config())
	c.final = dead
	k.journal.RecordOrLog(run.WorkBrought{Turn: number, Work: brought})
}

// afterCheck keeps what a check has written off the agent's branch. The agent must not have run meanwhile.
func (c *courier) afterCheck() {
	if c.k.recipe.Clone == nil {
		return
	}
	if err := work.SetAside(c.k.stop.overdue, c.config()); err != nil {
		slog.Warn("cannot tell what the check wrote in the clone", "err", err)
	}
}
