package agentcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/app/launch"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/supervisor"
)

// warnOfInput warns, and returns true, if standard input holds data that the agent will not get.
// It reads nothing and never waits, because the input may belong to a shell loop, or be a pipe that stays open.
func warnOfInput() bool {
	if !inputWaiting(os.Stdin) {
		return false
	}
	render.Say("belay: standard input is not passed to the agent; to append it to the prompt, add --stdin")
	return true
}

// commandOrRecipe checks that an agent is given either a command or a recipe.
func commandOrRecipe(cmd *cobra.Command, command []string) error {
	switch named := cmd.Flags().Changed("recipe"); {
	case named && len(command) > 0:
		return errors.New("a recipe has its own command, so give it values with --set")
	case !named && len(command) == 0:
		return fmt.Errorf("%s takes the agent's command, after --, or a --recipe", cmd.Name())
	}
	return nil
}

// Run returns the command `belay run`.
func Run() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run one agent in the foreground",
		Long: "Run an agent in a sandbox until it ends. At a terminal, you are attached to it. With no\n" +
			"terminal, no prompt and no --substrate, it reads and writes pipes. With a prompt, it runs in a\n" +
			"pane until it has finished that prompt, and belay prints its last screen.\n\n" +
			"belay exits with the agent's exit code (128+N for signal N), or with 1 if the turn failed or was\n" +
			"cut off, 121 if the agent is blocked at a dialog, 122 if it ran out of budget, 123 if the hub\n" +
			"stopped it, 124 on a timeout, and 125 if it was refused or could not start.",
		Example: "  belay run -- claude\n  git diff | belay run -- claude -p 'Review this' > review.md\n" +
			"  git diff | belay run --prompt 'Review this' --stdin -- claude\n" +
			"  belay run --prompt 'Fix the build' --timeout 20m --out evidence -- codex",
		Annotations: command.Traits(command.Interactive, command.Foreground),
		Args:        commandOrRecipe,
	}
	cmd.Flags().SetInterspersed(false)
	flags := command.AddAgentFlags(cmd)
	cmd.Flags().StringVar(&flags.Spec.Name, "name", "",
		"name the agent, so that it keeps its home and identity across runs (default: a new name)")
	out := command.AddOutFlags(cmd)
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		if err := out.Open(c); err != nil {
			return exit.Refused(err)
		}
		f := &foreground{client: c, out: out}
		// Signals stay caught until the evidence is written.
		interrupted, stop := f.catchSignals(ctx)
		defer stop()
		spec, err := flags.Build(args)
		if spec.Timeout > 0 {
			defer c.GiveUpAfter(spec.Timeout)()
		}
		if err == nil {
			err = f.run(ctx, interrupted, spec)
		}
		err = exit.Refused(err)
		return out.Close(ctx, err, []string{f.name}, exit.Outcome(cmp.Or(f.name, spec.Name, "run"), err, f.screen.Lines))
	})
	return cmd
}

// foreground is one `belay run`.
type foreground struct {
	client *supervisor.Client
	// turn is set if the run ends with its prompt's turn.
	turn *launch.Turn
	out  *command.OutFlags
	// name is empty until the agent has a run, and screen is the one that was printed.
	name   string
	screen adapters.Screen

	mu sync.Mutex
	// target is the current run, and signal the first that belay was sent.
	target supervisor.Target
	signal syscall.Signal
}

func (f *foreground) run(ctx, interrupted context.Context, request supervisor.Spec) error {
	terminal := render.AtTerminal()
	if request.Substrate == "auto" {
		request.Substrate = "builtin"
		if !terminal && request.Prompt == "" {
			request.Substrate = spec.Plain
		}
	}
	plain := request.Substrate == spec.Plain
	request.Pipes = plain && !terminal
	if request.Pipes && request.Prompt != "" {
		return hint.With(errors.New("cannot type a prompt at an agent that has pipes"),
			"pipe the text in, or leave --substrate out")
	}
	if !plain && (request.Prompt != "" || !terminal && f.out.Dir != "") {
		f.turn = &launch.Turn{Client: f.client, Attended: terminal, Endless: request.Prompt == ""}
	}
	if !plain && !warnOfInput() {
		defer warnOfInput() // a slow writer may have come by then
	}
	st, err := f.client.Run(interrupted, request, supervisor.Foreground{
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Attach: terminal,
		Detached:   func() { render.Say("detached; the run goes on, and Ctrl-C stops it") },
		Restarting: render.WarnChanges,
		Follow: func(st supervisor.Status) {
			f.mu.Lock()
			f.target = launch.TargetOf(st)
			f.mu.Unlock()
			f.name = st.Name
			f.out.Follow(ctx, st.Name)
			if f.turn != nil {
				f.turn.Follow(ctx, launch.TargetOf(st))
			}
		},
	})
	f.name = cmp.Or(f.name, st.Name)
	if err != nil {
		return err
	}
	render.WarnSkills(st)
	render.WarnEnd(st)
	switch {
	case f.turn != nil && f.turn.Over:
		f.screen = f.turn.Screen
		if st.LastState == "" { // a supervisor of an earlier version, still running, does not tell
			st.LastState = f.turn.Last.State
			st.LastDetail = f.turn.Last.Detail
		}
	case st.Governed && st.EndReason != lifecycle.LaunchFailed && (!terminal || st.Substrate != "builtin"):
		f.screen, _ = f.client.Read(ctx, launch.TargetOf(st)) // tmux takes its view away with it
	}
	return cmp.Or(render.Screen(f.screen), f.result(st))
}

// catchSignals returns a context that ends at the first signal. A second signal kills the agent at once.
func (f *foreground) catchSignals(ctx context.Context) (context.Context, func()) {
	interrupted, interrupt := context.WithCancelCause(ctx)
	first := func(sig syscall.Signal) {
		f.mu.Lock()
		f.signal = sig
		f.mu.Unlock()
		interrupt(fmt.Errorf("its belay run got a signal (%v)", sig))
	}
	again := func(sig syscall.Signal) {
		f.mu.Lock()
		target := f.target
		f.mu.Unlock()
		if target.Name == "" {
			os.Exit(128 + int(sig)) // the keeper, if there is one, sees its owner die
		}
		_, _ = f.client.Stop(ctx, target, 0)
	}
	return interrupted, launch.CatchInterrupts(first, again)
}

// result turns the judgement on the run into the command's result.
func (f *foreground) result(st supervisor.Status) error {
	f.mu.Lock()
	sent := f.signal
	f.mu.Unlock()
	j := st.Judge()
	byLimit := j.ExitCode >= run.ExitBudget && j.ExitCode <= run.ExitTimeout && st.EndReason != lifecycle.Exited
	byItself := st.EndReason == lifecycle.Exited || st.EndReason == lifecycle.Killed
	switch {
	case !j.Bad():
		return nil
	case sent != 0 && !byLimit:
		return exit.Error{Code: 128 + int(sent)}
	case byItself && j.Cause == run.ByEnd && j.Why == "" && st.Error == "":
		return exit.Error{Code: j.ExitCode} // the agent has said what there is to say
	}
	failed := exit.OfRun(st)
	failed.Quoted = nil // they have been shown
	return failed
}
