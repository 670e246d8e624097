package historycmd

import (
	"context"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/supervisor"
)

// Events returns the command `belay events`.
func Events() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "events [NAME]",
		Short:             "List or follow the events of one agent, or of all",
		Example:           "  belay events dev\n  belay events --follow --since 0 --json",
		Annotations:       command.Traits(command.SeveralHosts, command.OptionalNames),
		ValidArgsFunction: command.CompleteAgent,
		Args:              cobra.MaximumNArgs(1),
	}
	var q supervisor.EventQuery
	var since time.Duration
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object a line")
	cmd.Flags().BoolVarP(&q.Follow, "follow", "f", false, "keep printing until interrupted, or until belay shutdown")
	command.DurationFlag(cmd, &since, "since", 0, "leave out events older than this (default: show all)")
	query := func(names []string) (supervisor.EventQuery, func(supervisor.Event) error) {
		q.Names = names
		if cmd.Flags().Changed("since") {
			q.Since = time.Now().Add(-since)
		}
		if *asJSON {
			return q, render.EventLines(os.Stdout)
		}
		return q, render.Event
	}
	cmd.RunE = command.WithHosts(command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		q, each := query(args)
		// A wrong name or host is an error at once; a host that goes away later is waited for.
		if len(args) == 1 || c.Host() != "" {
			var target supervisor.Target
			if len(args) == 1 {
				target.Name = args[0]
			}
			if _, err := c.Status(ctx, target); err != nil {
				return err
			}
		}
		return c.Events(ctx, withReachEvents(q, c.Host(), each), each)
	}), func(ctx context.Context, all []*supervisor.Client, args []string) error {
		q, each := query(args)
		return eventsOfHosts(ctx, all, q, each)
	})
	return cmd
}

// The kinds of the events that say that a host which is being followed has gone, and is back.
const (
	unreachable = "unreachable"
	reachable   = "reachable"
)

// withReachEvents makes a query survive the loss of its host, and reports each loss and return as an event.
func withReachEvents(q supervisor.EventQuery, host string, each func(supervisor.Event) error) supervisor.EventQuery {
	q.Reached = func(err error) {
		e := supervisor.Event{Time: time.Now().UTC(), Host: host, Kind: reachable, Text: "reachable again"}
		if err != nil {
			e.Kind = unreachable
			e.Text = "unreachable: " + scrub.Line(err.Error(), 400)
		}
		_ = each(e)
	}
	return q
}

func eventsOfHosts(
	ctx context.Context, all []*supervisor.Client, q supervisor.EventQuery, each func(supervisor.Event) error,
) (failed error) {
	from := func(c *supervisor.Client, each func(supervisor.Event) error) func(supervisor.Event) error {
		return func(e supervisor.Event) error {
			e.Host = command.HostOf(c)
			return each(e)
		}
	}
	if !q.Follow {
		return command.AskHosts(ctx, all,
			func(ctx context.Context, c *supervisor.Client) (events []supervisor.Event, err error) {
				err = c.Events(ctx, q, from(c, func(e supervisor.Event) error {
					events = append(events, e)
					return nil
				}))
				return events, err
			}, func(batch []command.Answer[[]supervisor.Event]) (err error) {
				var events []supervisor.Event
				for _, a := range batch {
					events = append(events, a.Value...)
				}
				slices.SortStableFunc(events, func(a, b supervisor.Event) int { return a.Time.Compare(b.Time) })
				for _, e := range events {
					if err := each(e); err != nil {
						return err
					}
				}
				return nil
			})
	}
	var mu sync.Mutex
	inTurn := func(e supervisor.Event) error {
		mu.Lock()
		defer mu.Unlock()
		return each(e)
	}
	var followers sync.WaitGroup
	for _, c := range all {
		followers.Go(func() {
			if err := c.Events(ctx, withReachEvents(q, command.HostOf(c), inTurn), from(c, inTurn)); err != nil {
				mu.Lock()
				defer mu.Unlock()
				failed = command.HostFailure(command.HostOf(c), err)
			}
		})
	}
	followers.Wait()
	return failed
}
