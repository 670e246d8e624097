package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/daemon/lease"
	"github.com/belay/belay/internal/hub/hubproxy"
	"github.com/belay/belay/internal/keeper"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/control"
	"github.com/belay/belay/supervisor"
)

// lockSlack is how long after --wait has run out the last request may take.
const lockSlack = 5 * time.Second

// ownKeeper returns the door of the sandbox that this process is in, if it is in one.
func ownKeeper() (c hubproxy.Client, inside bool) {
	c = hubproxy.Client{Door: os.Getenv(keeper.DoorVariable), Token: os.Getenv(keeper.TokenVariable)}
	return c, c.Door != ""
}

func lockCommand() *cobra.Command {
	cmd := commandGroup("lock", "Take leases on named resources; an agent's end with its run")
	var r api.LeaseRequest
	var wait time.Duration
	add := func(op api.LeaseOp, short, example string) *cobra.Command {
		sub := &cobra.Command{Use: string(op) + " RESOURCE", Short: short, Example: "  belay lock " + example, Args: cobra.ExactArgs(1)}
		if op == api.LeaseList {
			sub.Use, sub.Args = string(op), cobra.NoArgs
		} else if op != api.LeaseRelease {
			durationFlag(sub, &r.TTL, "ttl", lease.DefaultTTL, "how long from now it lasts, up to 24h")
		}
		asJSON := jsonFlag(sub)
		sub.RunE = withLeases(func(ctx context.Context, c api.LeaseClient, args []string) error {
			if r.Op = op; r.TTL == 0 {
				return usage("--ttl takes a time of up to 24h, such as 10m")
			} else if len(args) > 0 {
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
			} else if *asJSON {
				return printJSON(leases)
			}
			return printLeases(op, leases)
		})
		cmd.AddCommand(sub)
		return sub
	}
	acquire := add(api.LeaseAcquire, "Take a lease, or fail if another has it", "acquire staging-db --ttl 10m --wait 2m")
	durationFlag(acquire, &wait, "wait", 0, "how long to wait for it to be free")
	add(api.LeaseRenew, "Extend a lease, or fail if you have lost it", "renew staging-db --ttl 10m")
	add(api.LeaseRelease, "Give a lease up", "release staging-db").Flags().BoolVar(&r.Force, "force", false, "as the operator, end another's")
	add(api.LeaseList, "List all leases, with their holders and when they expire", "list --json")
	return cmd
}

// withLeases is act for a body that uses leases: in a sandbox as that agent, and elsewhere as the operator.
func withLeases(body func(context.Context, api.LeaseClient, []string) error) func(*cobra.Command, []string) error {
	if door, inside := ownKeeper(); inside {
		return act(func(ctx context.Context, args []string) error { return body(ctx, door.Lock, args) })
	}
	return withClient(func(ctx context.Context, c *supervisor.Client, args []string) error { return body(ctx, c.Lock, args) })
}

func printLeases(op api.LeaseOp, leases []api.Lease) error {
	if op == api.LeaseRelease {
		if len(leases) == 0 {
			say("nobody held it; if you did, your lease had expired")
		}
		return nil
	}
	w := newTable()
	for _, l := range leases {
		fmt.Fprintf(w, "%s\t%s\tuntil %s\n", l.Resource, l.Name, l.Expires.Local().Format(time.RFC3339))
	}
	return w.Flush()
}
