package queuecmd

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/supervisor"
)

// Queue returns the command `belay queue`.
func Queue() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "queue",
		Short: "Hand over work that runs unattended, a few agents at a time",
		Long: "Each item of the queue is an agent with a clone, a conversation and a check of its own. So status,\n" +
			"result, diff, send, stop and rm work on it by its name. The queue is kept on disk.",
		Example: "  belay queue add --from backlog.md --check 'make test' -- claude\n" +
			"  belay queue limit 4 --max-cost 20\n  belay queue wait",
	}
	cmd.AddCommand(add(), list(), wait(), limit(), retry(),
		setPaused("pause", "Start no more items; those that run go on", true),
		setPaused("resume", "Start items again, after a pause or a rate limit", false))
	return cmd
}

func limit() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "limit [N]",
		Short: "Set how many items run at once, and how much they may spend",
		Long: "Set or show the queue's limits. Neither stops an item that runs. Spending is counted from when a cap\n" +
			"is set where there was none, so raising a cap keeps the count.",
		Example:     "  belay queue limit 4\n  belay queue limit --max-cost 20\n  belay queue limit --max-cost none",
		Annotations: command.Traits(command.RemoteClient),
		Args:        cobra.MaximumNArgs(1),
	}
	var settings supervisor.QueueSettings
	const capHelp = "pause once items have cost this many `USD`; none removes the cap"
	cmd.Flags().Func("max-cost", capHelp, func(text string) error {
		if text == "none" {
			settings.MaxCostUSD = new(0.0)
			return nil
		}
		usd, err := command.ParseDollars(text)
		settings.MaxCostUSD = &usd
		return err
	})
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		if len(args) == 1 {
			n, err := strconv.Atoi(strings.TrimSpace(args[0]))
			if err != nil || n < 0 {
				return exit.Usagef("the limit is a whole number of items, such as 4, and not %.40q", args[0])
			}
			settings.Limit = &n
		}
		summary, err := c.SetQueue(ctx, settings)
		return render.Result(summary, err, *asJSON, func(s supervisor.QueueSummary) {
			if len(args) == 0 && settings.MaxCostUSD == nil {
				fmt.Println(s.Limit)
			}
			render.SayQueue(s)
		})
	})
	return cmd
}

func setPaused(name, short string, paused bool) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Example: "  belay queue " + name,
		Annotations: command.Traits(command.RemoteClient), Args: cobra.NoArgs,
	}
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, _ []string) error {
		summary, err := c.SetQueue(ctx, supervisor.QueueSettings{Paused: &paused})
		return render.Result(summary, err, *asJSON, render.SayQueue)
	})
	return cmd
}

func retry() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry (NAME... | --interrupted)",
		Short: "Run items again that failed, were cut off or were taken out",
		Long: "Queue ended items again. Each keeps its clone as it left it, and goes on with its conversation if it\n" +
			"has one. It gets its prompt again, and its budget anew.",
		Example:           "  belay queue retry cart\n  belay queue retry --interrupted",
		Annotations:       command.Traits(command.RemoteClient),
		ValidArgsFunction: command.CompleteAgent,
	}
	interrupted := cmd.Flags().Bool("interrupted", false, "retry every item whose run was cut off, as by a reboot")
	cmd.Args = func(_ *cobra.Command, names []string) error {
		if *interrupted == (len(names) > 0) {
			return errors.New("queue retry takes the names of items, or --interrupted")
		}
		return nil
	}
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, names []string) error {
		if *interrupted {
			listing, err := c.ListQueue(ctx)
			if err != nil {
				return err
			}
			for _, it := range listing.Items {
				if it.Outcome == run.Interrupted && it.Detail != api.ItemTakenOut {
					names = append(names, it.Name)
				}
			}
		}
		items, err := c.RetryItems(ctx, names...)
		return render.Result(items, err, *asJSON, func(items []supervisor.QueueItem) {
			if len(items) == 0 {
				render.Say("no item was interrupted")
			}
			for _, it := range items {
				render.Say("%s: %s", it.Name, describe(it))
			}
		})
	})
	return cmd
}
