package keeper

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/hub/uplink"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/participant"
	"github.com/belay/belay/policies"
)

// launchTimeout bounds all the steps up to the agent's first instruction.
const launchTimeout = 2 * time.Minute

// launch builds the sandbox, begins the session and starts the agent, each on
// record before the next. The services that it starts end with serving.
func (k *keeper) launch(serving context.Context, services *sync.WaitGroup) (err error) {
	services.Go(func() {
		select {
		case <-k.running:
		case <-serving.Done():
		}
		k.queue.Serve(serving)
	})
	ctx, cancel := context.WithTimeout(k.stop.ordered, launchTimeout)
	defer cancel()

	spec := k.sandboxSpec()
	if k.box, err = confine.Open(ctx, spec); err != nil {
		return err
	}
	k.rules.built(k.box.Report.Level, spec)
	if err := k.journal.Record(run.Sandboxed{Tree: k.box.Tree, Report: k.box.Report}); err != nil {
		return err
	}
	if err := k.applyLimits(); err != nil {
		return err
	}
	services.Go(func() { k.watchLimits(serving) })
	if err := k.takeBaseline(serving, services); err != nil {
		return err
	}
	d, err := k.newDoor()
	if err != nil {
		return err
	}
	command, err := k.command(d)
	if err != nil {
		return err
	}
	if err := k.join(); err != nil {
		return err
	}
	if err := k.startMeter(serving, services); err != nil {
		return err
	}
	if err := k.firstSession(ctx); err != nil {
		return err
	}
	briefing, challenged := k.brief(ctx)
	if k.stdio, err = k.openStdio(); err != nil {
		return err
	}
	services.Go(func() { d.serve(serving) })
	k.observer.launching()
	trust.AwaitClock(k.journal.Facts().StartedAt) // so that the agent's first write is stamped after its span began
	agent, err := k.box.Start(ctx, command)
	if err != nil {
		return hint.With(err, "a script needs a #! line, and a program outside its own installation must be under [sandbox] read in a policy")
	}
	k.journal.Note(run.Launched{Agent: agent})
	k.presence.start()
	services.Go(func() { k.observer.run(serving, k.box, k.stop) })
	k.queueBootPrompt(briefing, challenged)
	close(k.running)
	k.watchInbox(serving, services)
	return nil
}

func (k *keeper) sandboxSpec() confine.Spec {
	s := confine.SpecFor(k.recipe.Grants, k.recipe.Name, k.rules.network())
	s.Home, s.Temp, s.Executable = k.dir.Agent().Home(), k.dir.Temp(), k.created.Executable
	if !k.recipe.Pipes {
		s.Terminal = new(paneSize())
	}
	return s
}

// expand fills in the values that the runtime owns.
func (k *keeper) expand(text string) string {
	return spec.Expand(text, k.created.PaneID, k.created.Generation, k.box.Inside.Home)
}

// command lets the harness profile prepare the private home and the arguments.
func (k *keeper) command(d *door) (confine.Command, error) {
	env := k.environment(d)
	var given []string
	for _, arg := range k.recipe.Command[1:] {
		given = append(given, k.expand(arg))
	}
	args, extra, err := k.harness.Prepare(harness.Launch{
		Program: k.recipe.Command[0], Args: given, Home: k.dir.Agent().Home(), HomeInside: k.box.Inside.Home, Dir: k.recipe.View.Dir, Env: env,
		Sandboxed: k.box.Report.Level > policies.None, Hook: k.box.Inside.Executable, Resume: k.created.Resume,
		MCP: k.recipe.Servers(k.box.Inside.Executable),
	})
	if err != nil {
		return confine.Command{}, err
	}
	for _, entry := range extra {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	c := confine.Command{Path: k.recipe.Program, Argv: append([]string{k.recipe.Command[0]}, args...)}
	for name, value := range env {
		c.Env = append(c.Env, name+"="+value)
	}
	return c, nil
}

// firstSession waits for the embedded hub, which is only ever away while its supervisor
// is being replaced. Another gets more tries if it answers that it is failing or busy.
func (k *keeper) firstSession(ctx context.Context) error {
	for failures := 0; ; failures++ {
		err := k.presence.begin(ctx, k.created.Operator && !k.created.Declared)
		pause, again := 100*time.Millisecond, participant.Temporary(err)
		if k.recipe.Identity != "" {
			status, _, _ := participant.Refusal(err)
			pause, again = uplink.Retry(failures, err)
			again = again && status != 0
		}
		if !again || !wait.Sleep(ctx, pause) {
			return err
		}
	}
}

func (k *keeper) openStdio() (stdio, error) {
	if k.recipe.Pipes {
		return openPipes(k.box, k.observer, k.newRecorder(), os.Stdin, os.Stdout, k.stderr), nil
	}
	t, err := openTerminal(k.box, k.observer, k.newRecorder(), k.hangUp)
	if err != nil {
		return nil, fmt.Errorf("cannot relay the pane's terminal: %w", err)
	}
	return t, nil
}

func launchFailure(err error) run.Ended {
	e := run.Ended{Reason: lifecycle.LaunchFailed, Error: err.Error(), Hint: hint.Of(err), Transient: participant.Temporary(err), TreeGone: true}
	if signal := participant.SignalOf(err); signal != participant.Unauthorized && runlog.StopReason(signal) != "" {
		e.Reason = runlog.StopReason(signal)
	}
	return e
}
