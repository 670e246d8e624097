package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/store/runlog"
)

// A stormClerk is an operator of the storm's backlog. An undo or a landing is over too soon for a blind kill to meet
// it often, so the clerk times kills to fall within its own commands.
type stormClerk struct {
	*stormBacklog
	raging context.Context
	random *rand.Rand
	item   *stormWork
	// took is how long each step has lately taken at most, when it succeeded with no kill.
	took map[string]time.Duration
	// last is the result of the latest command, for a failure's message.
	last result
}

// until repeats a step as an operator would. Once the storm is over, it has to succeed.
func (c *stormClerk) until(what string, step func() bool) {
	c.Helper()
	// A run that was hit before the storm ended can spoil one try more.
	for inStorm, inCalm := 40, 3; inStorm > 0 && inCalm > 0; inStorm-- {
		if c.raging.Err() != nil {
			inCalm--
		}
		if step() {
			return
		}
	}
	c.Fatalf("%s: %s fails again and again: %+v\n%s", c.item.name, what, c.last, c.try("status", c.item.name).stdout)
}

// amidKills runs a command, and often kills something that it depends on before it ends.
func (c *stormClerk) amidKills(step string, args ...string) result {
	cmd := c.command(args...)
	began, wait := time.Now(), c.start(cmd)
	client, _ := proc.Find(cmd.Process.Pid)
	running, ended := context.WithCancel(c.raging)
	finished := make(chan result)
	go func() {
		r := wait()
		ended()
		finished <- r
	}()
	kinds := strings.Fields("client client git git git init keeper keeper supervisor all")
	kind, spare := kinds[c.random.IntN(len(kinds))], c.random.IntN(4) == 0
	fuse := time.Duration(c.random.Float64() * float64(max(c.took[step], 50*time.Millisecond)))
	killed := false
	for !spare && !killed && running.Err() == nil {
		select {
		case <-running.Done():
		case <-time.After(fuse):
			victims := c.victims(kind, client)
			c.killTogether(func() []process { return victims })
			killed, fuse = len(victims) > 0, 5*time.Millisecond
		}
	}
	c.last = <-finished
	c.Logf("%s: %s: exit %d; killed %s: %t; %.300s", c.item.name, step, c.last.code, kind, killed, c.last.stderr)
	if killed {
		c.storm.count("killed", kind+" during "+step)
	} else if c.last.code == 0 {
		c.took[step] = max(time.Since(began), c.took[step]*3/4)
	}
	return c.last
}

// victims returns the live processes of a kind that serve the clerk's command or item.
func (c *stormClerk) victims(kind string, client proc.ID) []process {
	var keeper proc.ID
	if runs, _ := c.state.Agent(c.item.name).Runs(); len(runs) > 0 {
		f, _ := runlog.Read(runs[len(runs)-1]) // one that is being made has no keeper yet
		keeper = f.Keeper
	}
	var supervisors []proc.ID
	for _, p := range c.matching(supervisorCommand) {
		supervisors = append(supervisors, p.ID)
	}
	all := append([]proc.ID{client, keeper}, supervisors...)
	switch kind {
	case "client":
		return living(client)
	case "keeper":
		return living(keeper)
	case "supervisor":
		return living(supervisors...)
	case "init":
		return firstBelow(all, func(command string) bool { return strings.Contains(command, initCommand) })
	case "git":
		return firstBelow(all, func(command string) bool { return strings.HasPrefix(command, "git ") })
	}
	return living(all...)
}

func living(ids ...proc.ID) (found []process) {
	for _, id := range ids {
		if id.Alive() {
			command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", id.PID))
			found = append(found, process{id, strings.ReplaceAll(string(command), "\x00", " ")})
		}
	}
	return found
}

// firstBelow returns one descendant of these processes whose command line matches, or none.
func firstBelow(roots []proc.ID, matches func(command string) bool) []process {
	for _, root := range living(roots...) {
		tree, _ := proc.Descendants(root.PID)
		for _, p := range tree {
			if found := living(p.ID); slices.ContainsFunc(found, func(p process) bool { return matches(p.command) }) {
				return found
			}
		}
	}
	return nil
}
