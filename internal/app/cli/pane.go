package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/store/control"
	"github.com/belay/belay/supervisor"
)

func readCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "read NAME", Short: "Print an agent's screen, or its last one if it has ended",
		Example: "  belay read dev", Args: oneName,
	}
	target, asJSON := targetFlag(cmd), jsonFlag(cmd)
	cmd.RunE = withClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		screen, err := c.Read(ctx, target(args[0]))
		if err != nil {
			return err
		}
		if *asJSON {
			screen.Lines = append([]string{}, screen.Lines...)
			return printJSON(screen)
		}
		return printScreen(screen)
	})
	return cmd
}

func atTerminal() bool { return term.IsTerminal(0) && term.IsTerminal(1) }

func attachCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "attach NAME", Short: "Use an agent's pane from this terminal; Ctrl-] detaches",
		Example: "  belay attach dev\n  belay attach dev --read-only", Args: oneName,
	}
	target, readOnly := targetFlag(cmd), cmd.Flags().Bool("read-only", false, "watch, and pass no keys on")
	cmd.RunE = withClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		if !atTerminal() {
			return hint.With(errors.New("cannot attach without a terminal"), "belay read %s prints the screen; over SSH, use ssh -t", args[0])
		}
		if _, err := c.Status(ctx, target(args[0])); err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT)
		defer stop()
		say("attaching to %s; Ctrl-] detaches", args[0])
		if err := c.Attach(ctx, target(args[0]), adapters.Terminal{In: os.Stdin, Out: os.Stdout, ReadOnly: *readOnly, Name: args[0]}); err != nil {
			return err
		}
		say("detached from %s", args[0])
		return nil
	})
	return cmd
}

func waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "wait NAME", Short: "Wait for a state, or for text on the screen",
		Long: "Wait until an agent is in one of the states of --until, and its screen has --match. With neither,\n" +
			"wait until it is idle, blocked or ended. The wait fails if the run ends or the time runs out first.",
		Example: "  belay wait dev --until idle --timeout 10m\n  belay wait dev --match '^\\d+ tests pass'", Args: oneName,
	}
	target, asJSON := targetFlag(cmd), jsonFlag(cmd)
	until := cmd.Flags().StringSlice("until", nil, "a `state`, or several with commas: idle, working, blocked, unknown, stalled, ended")
	completeFlag(cmd, "until", lifecycle.States...)
	match := cmd.Flags().String("match", "", "a regular `expression`, in which ^ and $ match at each line")
	var timeout time.Duration
	durationFlag(cmd, &timeout, "timeout", 0, "give up after this long")
	cmd.RunE = withClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		condition := supervisor.Condition{Target: target(args[0]), Match: *match}
		for _, name := range *until {
			if !slices.Contains(lifecycle.States, lifecycle.State(name)) {
				return usage("%q is not one of the states %v", name, lifecycle.States)
			}
			condition.Until = append(condition.Until, lifecycle.State(name))
		}
		if _, err := regexp.Compile(*match); err != nil {
			return usage("--match: %w", err)
		}
		if len(*until) == 0 && *match == "" {
			condition.Until = []lifecycle.State{lifecycle.Idle, lifecycle.Blocked, lifecycle.Ended}
		}
		limited, cancel := context.WithCancel(ctx)
		defer cancel()
		if timeout > 0 {
			left, err := control.Reach(ctx, timeout, func(ctx context.Context) error {
				_, err := c.Status(ctx, condition.Target)
				return err
			})
			if err != nil {
				return err
			}
			defer time.AfterFunc(left, cancel).Stop()
		}
		st, err := c.Wait(limited, condition)
		switch {
		case err != nil && limited.Err() != nil:
			return gaveUp(ctx, c, condition.Target, timeout)
		case err != nil:
			return err
		case *asJSON:
			return printJSON(st)
		}
		fmt.Println(st.State)
		return nil
	})
	return cmd
}

func gaveUp(ctx context.Context, c *supervisor.Client, t supervisor.Target, after time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	text := fmt.Sprintf("timed out after %s waiting for %s", after, t.Name)
	if o, err := c.Status(ctx, t); err == nil {
		text += ", which is " + describe(o.Agents[0])
	}
	screen, _ := c.Read(ctx, t)
	return failure{error: errors.New(text), code: exitFailure, quoted: screen.Lines[max(0, len(screen.Lines)-10):]}
}
