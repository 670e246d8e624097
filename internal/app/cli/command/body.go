// Package command has the parts that belay's commands are built from: shared flags, wrappers that hand a command its
// client, and the traits by which a command tells the root how to treat it.
package command

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/hub/hubproxy"
	"github.com/belay/belay/internal/keeper"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/supervisor"
)

// RunE is the type of a cobra command's body.
type RunE = func(*cobra.Command, []string) error

// Act adapts a command's body to cobra. An error that has no exit code gets the code 1.
func Act(body func(ctx context.Context, args []string) error) RunE {
	return func(cmd *cobra.Command, args []string) error {
		return exit.WithCode(body(cmd.Context(), args), exit.CodeFailure)
	}
}

// WithClient is Act for a body that talks to the supervisor.
func WithClient(body func(ctx context.Context, c *supervisor.Client, args []string) error) RunE {
	return Act(func(ctx context.Context, args []string) error {
		c, err := NewClient(hostsOf(ctx)[0], false)
		if err != nil {
			return err
		}
		defer c.Close()
		return body(ctx, c, args)
	})
}

// WithState is Act for a body that needs only the files in the state directory.
func WithState(body func(ctx context.Context, dir statedir.Dir, args []string) error) RunE {
	return Act(func(ctx context.Context, args []string) error {
		dir, err := statedir.Default()
		if err != nil {
			return err
		}
		return body(ctx, dir, args)
	})
}

// Group returns a command that only holds other commands. It refuses a word that is not one of them.
func Group(name, short string, traits ...Trait) *cobra.Command {
	return &cobra.Command{
		Use:         name,
		Short:       short,
		Args:        cobra.NoArgs,
		Annotations: Traits(traits...),
		RunE:        func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
}

// NewClient returns a client for the supervisor on a host. With batch, ssh never asks a question.
func NewClient(host string, batch bool) (*supervisor.Client, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return supervisor.NewClient(supervisor.Options{Executable: executable, Host: host, Batch: batch})
}

// OwnKeeper returns a client for the keeper of the sandbox that this process runs in, if it runs in one.
func OwnKeeper() (c hubproxy.Client, inside bool) {
	c = hubproxy.Client{URL: os.Getenv(keeper.DoorVariable), Token: os.Getenv(keeper.TokenVariable)}
	return c, c.URL != ""
}

// HoldSupervisor keeps a supervisor running until ctx ends or belay is shut down.
// It calls answered each time it hears from the supervisor.
func HoldSupervisor(ctx context.Context, c *supervisor.Client, answered func()) error {
	for _, err := range c.Changes(ctx) {
		if err != nil {
			return err
		}
		answered()
	}
	return nil
}
