package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/supervisor"
)

func eventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "events [NAME]", Short: "List what has happened to all agents or to one, and follow what does",
		Example: "  belay events dev\n  belay events --follow --since 0 --json", Args: cobra.MaximumNArgs(1),
	}
	var q supervisor.EventQuery
	var since time.Duration
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object a line")
	cmd.Flags().BoolVarP(&q.Follow, "follow", "f", false, "go on until interrupted, or until belay shutdown")
	durationFlag(cmd, &since, "since", 0, "leave out what is older than this (default: nothing)")
	query := func(names []string) (supervisor.EventQuery, func(supervisor.Event) error) {
		if q.Names = names; cmd.Flags().Changed("since") {
			q.Since = time.Now().Add(-since)
		}
		if *asJSON {
			return q, eventLines(os.Stdout)
		}
		return q, printEvent
	}
	cmd.RunE = withHosts(withClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		q, each := query(args)
		// A wrong name or host is an error at once; a host that goes away later is waited for.
		if len(args) == 1 || c.Host() != "" {
			if _, err := c.Status(ctx, supervisor.Target{Name: append(args, "")[0]}); err != nil {
				return err
			}
		}
		return c.Events(ctx, reaching(q, c.Host(), each), each)
	}), func(ctx context.Context, all []*supervisor.Client, args []string) error {
		q, each := query(args)
		return eventsOfHosts(ctx, all, q, each)
	})
	return cmd
}

func printEvent(e supervisor.Event) error {
	who := fmt.Sprintf("%s/%d", e.Agent, e.Generation)
	if e.Agent == "" {
		who = e.Host
	} else if e.Host != "" {
		who = e.Host + ":" + who
	}
	_, err := fmt.Println(scrub.Text(fmt.Sprintf("%s  %-12s  %s", e.Time.Local().Format(time.DateTime), who, e.Text)))
	return err
}

func eventLines(w io.Writer) func(supervisor.Event) error {
	lines := json.NewEncoder(jsonEscaper{w})
	lines.SetEscapeHTML(false)
	return func(e supervisor.Event) error { return lines.Encode(e) }
}
