package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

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
	cmd.RunE = withClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		if cmd.Flags().Changed("since") {
			q.Since = time.Now().Add(-since)
		}
		if q.Names = args; len(args) == 1 {
			if _, err := c.Status(ctx, supervisor.Target{Name: args[0]}); err != nil {
				return err
			}
		}
		if *asJSON {
			return c.Events(ctx, q, eventLines(os.Stdout))
		}
		return c.Events(ctx, q, printEvent)
	})
	return cmd
}

func printEvent(e supervisor.Event) error {
	_, err := fmt.Printf("%s  %-12s  %s\n", e.Time.Local().Format(time.DateTime), fmt.Sprintf("%s/%d", e.Agent, e.Generation), e.Text)
	return err
}

func eventLines(w io.Writer) func(supervisor.Event) error {
	lines := json.NewEncoder(w)
	lines.SetEscapeHTML(false)
	return func(e supervisor.Event) error { return lines.Encode(e) }
}
