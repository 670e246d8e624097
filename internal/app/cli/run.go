package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/supervisor"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run one agent in the foreground",
		Long: "Run an agent in a sandbox until it ends. At a terminal it is attached. With no terminal, prompt or\n" +
			"--substrate it gets pipes. With a prompt it runs in a pane, ends when that turn does, and its last\n" +
			"screen is printed.\n\n" +
			"The exit code is the agent's own (128+N for a signal), or 1 for a turn that failed or was cut off,\n" +
			"121 blocked on a dialog, 122 budget, 123 stop signal, 124 timeout, 125 refused or failed to launch.",
		Example: "  belay run -- claude\n  git diff | belay run -- claude -p 'Review this' > review.md\n" +
			"  git diff | belay run --prompt 'Review this' --stdin -- claude\n" +
			"  belay run --prompt 'Fix the build' --timeout 20m --out evidence -- codex",
		Args: commandOrRecipe,
	}
	cmd.Flags().SetInterspersed(false)
	flags := addAgentFlags(cmd)
	cmd.Flags().StringVar(&flags.spec.Name, "name", "", "the agent's name, whose home and identity then last across runs (default: a new one)")
	out := addOutFlags(cmd)
	cmd.RunE = withClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		if err := out.open(c); err != nil {
			return refusal(err)
		}
		f := &foreground{client: c, out: out}
		// Signals stay caught until the evidence is written.
		interrupted, stop := f.catchSignals(ctx)
		defer stop()
		spec, err := flags.build(args)
		if spec.Timeout > 0 {
			defer c.GiveUpAfter(spec.Timeout)()
		}
		if err == nil {
			err = f.run(ctx, interrupted, spec)
		}
		err = refusal(err)
		return out.close(ctx, err, []string{f.name}, outcome(cmp.Or(f.name, spec.Name, "run"), err, f.screen.Lines))
	})
	return cmd
}

// refusal gives an error that has no exit code that of a run which could not start.
func refusal(err error) error {
	if _, ok := errors.AsType[failure](err); err != nil && !ok {
		return failure{error: err, code: exitRefused}
	}
	return err
}

// foreground is one `belay run`.
type foreground struct {
	client *supervisor.Client
	// turn is set if the run ends with its prompt's turn.
	turn *turn
	out  *outFlags
	// name is empty until the agent has a run, and screen is the one that was printed.
	name   string
	screen adapters.Screen

	mu sync.Mutex
	// target is the current run, and signal the first that belay was sent.
	target supervisor.Target
	signal syscall.Signal
}

func (f *foreground) run(ctx, interrupted context.Context, request supervisor.Spec) error {
	terminal := atTerminal()
	if request.Substrate == "auto" {
		if request.Substrate = "builtin"; !terminal && request.Prompt == "" {
			request.Substrate = spec.Plain
		}
	}
	plain := request.Substrate == spec.Plain
	if request.Pipes = plain && !terminal; request.Pipes && request.Prompt != "" {
		return hint.With(errors.New("cannot type a prompt at an agent that has pipes"), "pipe the text in, or leave --substrate out")
	}
	if !plain && (request.Prompt != "" || !terminal && f.out.dir != "") {
		f.turn = &turn{client: f.client, attended: terminal, endless: request.Prompt == ""}
	}
	if !plain && !warnOfInput() {
		defer warnOfInput() // a slow writer may have come by then
	}
	st, err := f.client.Run(interrupted, request, supervisor.Foreground{
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Attach: terminal,
		Detached:   func() { say("detached; the run goes on, and Ctrl-C stops it") },
		Restarting: warnChanges,
		Follow: func(st supervisor.Status) {
			f.mu.Lock()
			f.target = targetOf(st)
			f.mu.Unlock()
			f.name = st.Name
			f.out.follow(ctx, st.Name)
			if f.turn != nil {
				f.turn.follow(ctx, targetOf(st))
			}
		},
	})
	if f.name = cmp.Or(f.name, st.Name); err != nil {
		return err
	}
	warnSkills(st)
	warnEnd(st)
	switch {
	case f.turn != nil && f.turn.over:
		f.screen = f.turn.screen
		if st.LastState == "" { // a supervisor of an earlier version, still running, does not tell
			st.LastState, st.LastDetail = f.turn.last.State, f.turn.last.Detail
		}
	case st.Governed && st.EndReason != lifecycle.LaunchFailed && (!terminal || st.Substrate != "builtin"):
		f.screen, _ = f.client.Read(ctx, targetOf(st)) // tmux takes its view away with it
	}
	return cmp.Or(printScreen(f.screen), f.exit(st))
}

// catchSignals returns a context that ends at the first signal. A second one ends the grace.
func (f *foreground) catchSignals(ctx context.Context) (context.Context, func()) {
	interrupted, interrupt := context.WithCancelCause(ctx)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		for sig := range signals {
			f.mu.Lock()
			again, target := f.signal != 0, f.target
			if !again {
				f.signal = sig.(syscall.Signal)
			}
			f.mu.Unlock()
			if again && target.Name == "" {
				os.Exit(128 + int(sig.(syscall.Signal))) // the keeper, if there is one, sees its owner die
			}
			interrupt(fmt.Errorf("its belay run got a signal (%v)", sig))
			if again {
				_, _ = f.client.Stop(ctx, target, 0)
			}
		}
	}()
	return interrupted, func() {
		signal.Stop(signals)
		close(signals)
	}
}

// exit turns the judgement on the run into the command's result.
func (f *foreground) exit(st supervisor.Status) error {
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
		return failure{code: 128 + int(sent)}
	case byItself && j.Cause == run.ByEnd && j.Why == "" && st.Error == "":
		return failure{code: j.ExitCode} // the agent has said what there is to say
	}
	failed := runFailure(st)
	failed.quoted = nil // they have been shown
	return failed
}
