package keeper

import (
	"os"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/keeper/door"
	"github.com/belay/belay/internal/keeper/driver"
	"github.com/belay/belay/internal/keeper/driver/pipe"
	"github.com/belay/belay/internal/keeper/driver/pty"
	"github.com/belay/belay/internal/keeper/driver/stdio"
	"github.com/belay/belay/internal/keeper/driver/typist"
	"github.com/belay/belay/internal/keeper/link"
	"github.com/belay/belay/internal/keeper/observe"
	"github.com/belay/belay/internal/keeper/prompt"
	"github.com/belay/belay/internal/keeper/rules"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/gateway"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/trust"
)

// assemble makes the parts that need no sandbox. None of them is started.
func (k *keeper) assemble() {
	facts := k.journal.Facts()
	// The model hosts are the base URLs that the gateway uses, and also those for which there is no key.
	modelHosts := gateway.FindModelHosts(k.secrets.All())
	k.rules = rules.New(k.journal, k.recipe, trust.Of(k.dir.Agent().State()), modelHosts)
	k.policy = k.rules.Current
	k.link = link.New(link.Config{
		Dir:          k.dir,
		Journal:      k.journal,
		Substrate:    k.recipe.Substrate.Name,
		Policy:       k.policy,
		ShuttingDown: k.stop.terminated.Load,
	})
	caps := pty.Capabilities(facts.Governed)
	if k.recipe.Pipes {
		caps = pipe.Capabilities(facts.Governed)
	}
	k.progress = make(chan struct{}, 1)
	if !k.recipe.Harness.Generic {
		k.notices = &prompt.Notices{Agent: k.dir.Agent()}
	}
	k.checker = newChecker(k)
	k.courier = &courier{k: k}
	k.turns = k.newTracker(caps)
	k.observer = observe.New(observe.Config{
		Journal:      k.journal,
		Harness:      k.harness,
		Profile:      k.recipe.Harness,
		Capabilities: caps,
		ReadScreen:   k.link.ReadScreen,
		Turns:        k.turns,
	})
	k.driver = k.newDriver(caps)
	k.queue = prompt.NewQueue(prompt.Config{
		Driver:  k.driver,
		Harness: k.harness,
		Turns:   k.turns,
		Pane:    facts.Substrate + ":" + facts.Pane,
		Record:  k.journal.Record,
		Redact:  k.secrets.Redact,
		History: func(each func(run.Event)) error { return runlog.History(k.dir.Agent(), k.created.Generation-1, each) },

		Notices:  k.notices,
		Finished: func() { wait.Nudge(k.progress) },
	})
	k.tally = door.NewTally(k.journal.RecordOrLog)
}

func (k *keeper) newDriver(caps driver.Capabilities) driver.Driver {
	typing := typist.Config{Capabilities: caps, Profile: k.recipe.Harness, Harness: k.harness, Observer: k.observer}
	newRecorder := func() *stdio.Recorder {
		return stdio.NewRecorder(k.dir.Recording(), k.journal.Key(), k.secrets.Blanks(), os.Stdin)
	}
	if caps.Terminal {
		c := pty.Config{Config: typing, PaneIn: os.Stdin, PaneOut: os.Stdout, HangUp: k.hangUp, NewRecorder: newRecorder}
		if name := k.recipe.Substrate.Name; name == "tmux" || name == "builtin" {
			c.KeyModes = k.keyModes.Set
		}
		return pty.New(c)
	}
	return pipe.New(pipe.Config{
		Config: typing, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: k.stderr, NewRecorder: newRecorder,
		Printed: k.turns.Wrote,
	})
}
