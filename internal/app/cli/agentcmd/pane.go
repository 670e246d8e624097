package agentcmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/recording"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/term/panehost"
	"github.com/belay/belay/supervisor"
)

// Read returns the command `belay read`.
func Read() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "read NAME",
		Short:             "Print an agent's screen, or its last screen if it has ended",
		Example:           "  belay read dev\n  belay read dev --scrollback | less",
		ValidArgsFunction: command.CompleteAgent,
		Args:              command.OneName,
	}
	target := command.TargetFlag(cmd)
	asJSON := command.JSONFlag(cmd)
	scrollback := cmd.Flags().Bool("scrollback", false, "also print what has scrolled off the top, up to 10,000 lines")
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) (err error) {
		var screen adapters.Screen
		if *scrollback {
			screen, err = readScrollback(ctx, c, target(args[0]))
		} else {
			screen, err = c.Read(ctx, target(args[0]))
		}
		if err != nil {
			return err
		}
		if *asJSON {
			screen.Lines = append([]string{}, screen.Lines...)
			return render.JSON(screen)
		}
		return render.Screen(screen)
	})
	return cmd
}

// readScrollback plays the keeper's recording, and so needs nothing of the terminal back end.
func readScrollback(ctx context.Context, c *supervisor.Client, t supervisor.Target) (adapters.Screen, error) {
	if err := spec.CheckName(t.Name); err != nil {
		return adapters.Screen{}, err
	}
	overview, err := c.Status(ctx, t)
	if err == nil {
		err = api.CheckHasRun(overview.Agents[0])
	}
	if err != nil {
		return adapters.Screen{}, err
	}
	state, err := statedir.Default()
	if err != nil {
		return adapters.Screen{}, err
	}
	dir := state.Agent(t.Name).Run(overview.Agents[0].Generation)
	events, damaged, err := recording.Read(dir.Recording(), dir.Keyring())
	if err == nil && len(events) == 0 {
		err = hint.With(errors.New("it has no recording"), "belay read %s prints its last screen", t.Name)
	}
	if err != nil {
		return adapters.Screen{}, fmt.Errorf("cannot read the scrollback of %s: %w", t.Name, err)
	}
	history := panehost.Scrollback(events)
	if history.Cut || damaged > 0 {
		render.Say("belay: some output is left out; belay replay %s prints all that is recorded", t.Name)
	}
	if history.Alternate {
		render.Say("belay: %s draws on the alternate screen, which has no scrollback; see belay result %[1]s", t.Name)
	}
	return adapters.Screen{Lines: history.Lines}, nil
}

// Attach returns the command `belay attach`.
func Attach() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "attach NAME",
		Short:             "Use an agent's pane from this terminal; Ctrl-] detaches",
		Example:           "  belay attach dev\n  belay attach dev --read-only",
		Annotations:       command.Traits(command.Interactive),
		ValidArgsFunction: command.CompleteAgent,
		Args:              command.OneName,
	}
	target := command.TargetFlag(cmd)
	readOnly := cmd.Flags().Bool("read-only", false, "watch without sending keys")
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		if !render.AtTerminal() {
			return hint.With(errors.New("cannot attach without a terminal"),
				"belay read %s prints the screen; over SSH, use ssh -t", args[0])
		}
		if _, err := c.Status(ctx, target(args[0])); err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT)
		defer stop()
		render.Say("attaching to %s; Ctrl-] detaches", args[0])
		if err := c.Attach(ctx, target(args[0]), adapters.Terminal{
			In:       os.Stdin,
			Out:      os.Stdout,
			ReadOnly: *readOnly,
			Name:     args[0],
		}); err != nil {
			return err
		}
		render.Say("detached from %s", args[0])
		return nil
	})
	return cmd
}
