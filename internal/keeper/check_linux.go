package keeper

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/keeper/turn"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/check"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/sandbox/snapshot"
	"github.com/belay/belay/policies"
)

const (
	// exitPatience is how long a headless agent CLI gets to exit after its turn, before it is paused for the check.
	exitPatience = 5 * time.Second
	// maxCheckPaths bounds each list of files in the result of a check.
	maxCheckPaths = 20
)

// A checker runs the operator's check after each turn. The agent is paused or dead from before the turn's last
// snapshot until the check is over, so the check sees what that snapshot has.
type checker struct {
	k *keeper
	// killed is closed when the agent's tree has been killed, and treeGone then says whether it was seen to end.
	killed   chan struct{}
	treeGone bool

	// pause is nil if the agent is dead, or if obstacle says why the turn cannot be checked.
	pause    *confine.Pause
	obstacle error
}

func newChecker(k *keeper) *checker { return &checker{k: k, killed: make(chan struct{})} }

// announce puts on record that the run has a check, so that it cannot end well without one.
func (c *checker) announce() error {
	set := c.k.recipe.Check
	if set.Command == "" {
		return nil
	}
	return c.k.journal.Record(run.CheckSet{Command: c.command(), Attempts: max(set.Attempts, 1)})
}

func (c *checker) command() string { return check.Shown(c.k.recipe.Check.Command, c.k.secrets) }

// agentKilled says that the run has killed the agent's tree.
func (c *checker) agentKilled(gone bool) {
	c.treeGone = gone
	close(c.killed)
}

func (c *checker) wanted(ended *turn.Ended) bool {
	return c.k.recipe.Check.Command != "" && !ended.Briefing
}

// holdAgent is the step before the turn's last snapshot.
func (c *checker) holdAgent(ctx context.Context, ended *turn.Ended) {
	c.pause, c.obstacle = nil, nil
	switch {
	case !c.wanted(ended):
	case ended.Outcome != run.Done && ended.Outcome != run.Unknown:
		c.obstacle = errors.New("the turn did not end well")
	case ctx.Err() != nil:
		c.obstacle = ctx.Err()
	default:
		c.obstacle = c.hold(ctx)
	}
}

func (c *checker) hold(ctx context.Context) (err error) {
	k := c.k
	if k.recipe.Pipes || k.harness.OwnPrompt(k.recipe.Command).Headless != "" {
		select {
		case <-k.box.Ended():
		case <-time.After(exitPatience):
		case <-ctx.Done():
		}
	}
	if err := k.awaitRunning(ctx); err != nil {
		return err
	}
	c.pause, err = k.box.Pause(ctx)
	if !errors.Is(err, confine.ErrEnded) {
		return err
	}
	<-c.killed
	if !c.treeGone {
		return errors.New("the agent's processes were not seen to end")
	}
	return nil
}

// check is the step after the turn's last snapshot.
func (c *checker) check(ctx context.Context, ended *turn.Ended) {
	if !c.wanted(ended) {
		return
	}
	if c.pause != nil {
		defer c.pause.Resume()
	}
	if c.obstacle != nil {
		c.recordObstacle(ctx, ended.Number)
		return
	}
	k := c.k
	defer k.observer.Calling()()          // a paused agent has not stalled
	touched, _ := snapshot.Touched(k.dir) // the turn's changes say why if there is no snapshot
	result := check.Run(ctx, c.config(ended.Number))
	result.Turn = ended.Number
	result.Edited = c.listed(check.Named(k.recipe.Check.Command, k.recipe.View.Dir, touched))
	if c.pause != nil && !c.pause.Held() {
		c.disown(&result)
	} else if wrote, err := snapshot.EndCheck(k.stop.overdue, k.dir, ended.Number); err == nil {
		result.Wrote = c.listed(wrote)
		if len(wrote) > 0 {
			k.courier.afterCheck()
		}
	} else {
		slog.Warn("cannot tell what the check wrote", "err", err)
		k.courier.afterCheck()
	}
	if attempts := k.recipe.Check.Attempts; result.Ran && !result.Passed && ended.Attempt < attempts {
		ended.FollowUp = check.Prompt(result.TurnCheck, ended.Attempt+1, attempts)
	}
	if result.Output != "" {
		text := run.TurnText{Turn: ended.Number, Text: result.Output, Cut: result.OutputCut, Salt: rand.Text()}
		k.journal.RecordOrLog(run.CheckOutput{TurnText: text})
	}
	result.Output = ""
	k.journal.RecordOrLog(run.Checked{TurnCheck: result.TurnCheck, Lingers: result.Lingers})
}

// cancelAtDeath cuts a check off if the paused agent is killed, so that the run ends at once.
func (c *checker) cancelAtDeath(ctx context.Context, cancel func()) {
	select {
	case <-c.k.box.Ended():
		cancel()
	case <-ctx.Done():
	}
}

// disown voids a check during which the agent ran. Whatever changed meanwhile counts as the agent's work.
func (c *checker) disown(result *check.Result) {
	if !result.CutOff {
		result.Passed, result.Ran = false, false
		result.Why = "does not count: the agent's processes ran or ended while they should have been paused"
	}
}

func (c *checker) recordObstacle(ctx context.Context, number int) {
	result := run.TurnCheck{Command: c.command(), Turn: number, Why: "did not run: " + c.obstacle.Error()}
	if ctx.Err() != nil {
		result.Why, result.CutOff = "was cut off before it started", true
	}
	c.k.journal.RecordOrLog(run.Checked{TurnCheck: result})
}

// finish is called when every turn is closed. It checks the work of an agent that exited with no turn on record, and
// adds to end what it knows of the checks' processes.
func (c *checker) finish(end *run.Ended) {
	k := c.k
	state := k.journal.Facts().Check
	if state != nil && state.Turn == 0 && end.Reason == lifecycle.Exited && *end.ExitCode == 0 {
		ended := &turn.Ended{Number: k.journal.Facts().Turn.Latest(), Outcome: run.Done, Last: true}
		c.holdAgent(k.stop.ordered, ended)
		c.check(k.stop.ordered, ended)
	}
	end.TreeGone = end.TreeGone && k.journal.Facts().Checking == nil
	c.noteRunTimeout(end)
}

// noteRunTimeout makes a timeout of a run whose time ran out in the check that followed its agent's exit.
func (c *checker) noteRunTimeout(end *run.Ended) {
	facts := c.k.journal.Facts()
	unfinished := facts.Check != nil && facts.Check.Seconds > 0 && facts.Check.ExitCode == nil
	if !unfinished || end.Reason != lifecycle.Exited || *end.ExitCode != 0 {
		return
	}
	for _, limit := range c.runLimits() {
		if limit > 0 && time.Since(facts.StartedAt) >= limit {
			end.Reason = lifecycle.Timeout
			end.Error = fmt.Sprintf("it reached its time limit of %s in its check", policies.Duration{Duration: limit})
			return
		}
	}
}

// runLimits are the run's timeout and wall limit. Zero means none.
func (c *checker) runLimits() []time.Duration {
	return []time.Duration{c.k.recipe.Timeout.Duration, c.k.policy.Get().Limits.Wall.Duration}
}

// voidIfOutdated is called after the run's last snapshot. The exit code of `belay run --prompt` vouches for the files
// that it leaves, so a check does not count if the agent changed them on its way out. Other runs go on after a
// check, and their diff only has a note.
func (c *checker) voidIfOutdated() {
	k := c.k
	facts := k.journal.Facts()
	prompted := facts.Turn != nil && facts.Turn.PromptID != "" && !facts.Turn.Briefing
	if facts.Check == nil || !facts.Check.Passed || !facts.Foreground || !prompted {
		return
	}
	if changed, _ := snapshot.ChangedSinceCheck(k.dir); changed { // the run's changes say why if there is no snapshot
		result := *facts.Check
		result.Passed, result.Why = false, "does not count: files changed after it had passed"
		k.journal.RecordOrLog(run.Checked{TurnCheck: result})
	}
}

func (c *checker) config(number int) check.Config {
	k := c.k
	return check.Config{
		Agent:       k.recipe,
		Secrets:     k.secrets,
		Dir:         k.dir.Check(),
		ID:          k.created.PaneID + "-check",
		Executable:  k.created.Executable,
		Timeout:     c.timeLeft(),
		Limits:      treeLimits(k.policy.Get()),
		Network:     c.network,
		Closed:      k.rules.ClosedByBudget,
		Credentials: k.brokerConfig(k.stop.ordered),
		Started: func(tree run.Tree, limits run.LimitsReport) error {
			return k.journal.Record(run.CheckStarted{Turn: number, Tree: tree, Limits: limits})
		},
	}
}

// timeLeft is the check's time limit, within those of the run, whose clocks stop when the agent exits.
func (c *checker) timeLeft() time.Duration {
	k := c.k
	left := k.recipe.Check.Limit()
	spent := time.Since(k.journal.Facts().StartedAt).Truncate(time.Second)
	for _, limit := range c.runLimits() {
		if limit > 0 {
			left = min(left, max(limit-spent, 0))
		}
	}
	return left
}

// network is what the agent may reach, without the hosts that it has only for its CLI.
func (c *checker) network() policies.Network {
	network, listed := c.k.rules.Network(), c.k.policy.Get().Network.Allow
	network.Allow = slices.DeleteFunc(network.Allow, func(rule policies.Rule) bool {
		return slices.Contains(c.k.recipe.Hosts, rule) && !slices.Contains(listed, rule)
	})
	return network
}

// listed returns the first of some paths, from the agent's directory, and safe to print.
func (c *checker) listed(paths []string) (list []string) {
	for _, path := range paths[:min(len(paths), maxCheckPaths)] {
		if short, err := filepath.Rel(c.k.recipe.View.Dir, path); err == nil {
			path = short
		}
		list = append(list, scrub.Line(path, 300))
	}
	return list
}
