package hubcmd

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/daemon/lease"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/control"
	"github.com/belay/belay/supervisor"
)

// lockSlack is how long after --wait has run out the last request may take.
const lockSlack = 5 * time.Second

// Lock returns the command `belay lock`.
func Lock() *cobra.Command {
	cmd := command.Group("lock", "Lease named resources; an agent's leases end with its run")
	var r api.LeaseRequest
	var wait time.Duration
	add := func(op api.LeaseOp, short, example string) *cobra.Command {
		sub := &cobra.Command{
			Use:     string(op) + " RESOURCE",
			Short:   short,
			Example: "  belay lock " + example,
			Args:    cobra.ExactArgs(1),
		}
		if op == api.LeaseList {
			sub.Use = string(op)
			sub.Args = cobra.NoArgs
		} else if op != api.LeaseRelease {
			command.DurationFlag(sub, &r.TTL, "ttl", lease.DefaultTTL, "how long the lease lasts from now, up to 24h")
		}
		asJSON := command.JSONFlag(sub)
		sub.RunE = withLeases(func(ctx context.Context, c api.LeaseClient, args []string) error {
			r.Op = op
			if r.TTL == 0 {
				return exit.Usagef("--ttl takes a time of up to 24h, such as 10m")
			}
			if len(args) > 0 {
				r.Resource = args[0]
			}
			if wait > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeoutCause(ctx, wait+lockSlack, control.ErrSilent)
				defer cancel()
			}
			leases, err := c.Do(ctx, r, wait)
			if err != nil {
				return err
			}
			if *asJSON {
				return render.JSON(leases)
			}
			return printLeases(op, leases)
		})
		cmd.AddCommand(sub)
		return sub
	}
	acquire := add(api.LeaseAcquire, "Take a lease, or fail if someone else holds it",
		"acquire staging-db --ttl 10m --wait 2m")
	command.DurationFlag(acquire, &wait, "wait", 0, "how long to wait for it to be free")
	add(api.LeaseRenew, "Extend a lease, or fail if you have lost it", "renew staging-db --ttl 10m")
	release := add(api.LeaseRelease, "Release a lease", "release staging-db")
	release.Flags().BoolVar(&r.Force, "force", false, "as the operator, release someone else's lease")
	add(api.LeaseList, "List all leases, with their holders and when they expire", "list --json")
	return cmd
}

// withLeases is command.Act for a body that uses leases: in a sandbox as that agent, and elsewhere as the operator.
func withLeases(body func(context.Context, api.LeaseClient, []string) error) command.RunE {
	if door, inside := command.OwnKeeper(); inside {
		return command.Act(func(ctx context.Context, args []string) error { return body(ctx, door.Lock, args) })
	}
	return command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		return body(ctx, c.Lock, args)
	})
}

func printLeases(op api.LeaseOp, leases []api.Lease) error {
	if op == api.LeaseRelease {
		if len(leases) == 0 {
			render.Say("nobody held it; if you did, your lease had expired")
		}
		return nil
	}
	w := render.NewTable()
	for _, l := range leases {
		fmt.Fprintf(w, "%s\t%s\tuntil %s\n", l.Resource, l.Name, l.Expires.Local().Format(time.RFC3339))
	}
	return w.Flush()
}
