package queuecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/feed"
	"github.com/belay/belay/supervisor"
)

func list() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List every item, with its state and cost",
		Example:     "  belay queue list\n  belay queue list --json",
		Annotations: command.Traits(command.RemoteClient), Args: cobra.NoArgs,
	}
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, _ []string) error {
		listing, err := c.ListQueue(ctx)
		if err != nil {
			return err
		}
		return printListing(listing, *asJSON)
	})
	return cmd
}

func printListing(listing supervisor.QueueListing, asJSON bool) error {
	if asJSON {
		return render.JSON(listing)
	}
	if len(listing.Items) == 0 {
		render.Say("the queue is empty; add to it with belay queue add --prompt TEXT -- COMMAND")
		return nil
	}
	w := render.NewTable()
	fmt.Fprintln(w, "NAME\tSTATE\tFOR\tCOST\tABOUT")
	for _, it := range listing.Items {
		cost := "-"
		if it.CostUSD != nil || it.CostUnknown {
			cost = run.FormatUSD(it.CostUSD)
		}
		about := strings.ReplaceAll(scrub.Line(cmp.Or(it.Why, it.Title), 160), "\t", " ")
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", it.Name, describe(it), feed.Age(time.Since(it.Since)), cost, about)
	}
	err := w.Flush()
	render.SayQueue(listing.QueueSummary)
	if slices.ContainsFunc(listing.Items, wentWrong) {
		render.Say("belay result NAME says what went wrong; belay queue retry NAME, or belay send NAME TEXT, tries again")
	}
	return err
}

func wentWrong(it supervisor.QueueItem) bool {
	return it.State == api.ItemEnded && it.Outcome != run.Done && it.Detail != api.ItemTakenOut
}

// describe returns an item's state in a word or two.
func describe(it supervisor.QueueItem) string {
	if it.Landed != nil {
		return "landed"
	}
	if it.Detail != "" && it.Detail != api.ItemNeeds {
		return strings.ReplaceAll(it.Detail, "_", " ")
	}
	return cmp.Or(string(it.Outcome), string(it.State))
}

func wait() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait [NAME...]",
		Short: "Wait until no item is queued or running",
		Long: "Wait for the named items, or for all, and then list them. The wait also ends when the rest are held\n" +
			"back by a need that failed, or by the queue's cap. The exit code is 0 only if each item is done or\n" +
			"was taken out.",
		Example:           "  belay queue wait\n  belay queue wait cart docs --timeout 1h",
		Annotations:       command.Traits(command.RemoteClient, command.OptionalNames),
		ValidArgsFunction: command.CompleteAgent,
	}
	asJSON := command.JSONFlag(cmd)
	var timeout time.Duration
	command.DurationFlag(cmd, &timeout, "timeout", 0, "give up after this long")
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, names []string) error {
		limited, cancel := context.WithCancel(ctx)
		defer cancel()
		if timeout > 0 {
			defer time.AfterFunc(timeout, cancel).Stop()
		}
		news := news{told: map[string]string{}}
		if _, err := c.WaitForQueue(limited, names, news.tell); err != nil {
			if limited.Err() != nil && ctx.Err() == nil {
				return fmt.Errorf("timed out after %s waiting for the queue", timeout)
			}
			return err
		}
		listing, err := c.ListQueue(ctx)
		if err != nil {
			return err
		}
		listing.Items = slices.DeleteFunc(listing.Items, func(it supervisor.QueueItem) bool {
			return len(names) > 0 && !slices.Contains(names, it.Name)
		})
		unfinished := func(it supervisor.QueueItem) bool { return it.State != api.ItemEnded || wentWrong(it) }
		err = printListing(listing, *asJSON)
		if slices.ContainsFunc(listing.Items, unfinished) {
			return errors.Join(err, exit.Error{Code: exit.CodeFailure})
		}
		return err
	})
	return cmd
}

// news tells a person who waits of each thing, once, that keeps the queue from going on.
type news struct {
	paused api.Pause
	told   map[string]string
}

func (n *news) tell(now supervisor.QueueChange) {
	if now.Paused != "" && now.Paused != n.paused {
		render.SayQueue(now.QueueSummary)
	}
	n.paused = now.Paused
	for _, it := range now.Items {
		if it.Detail == api.ItemNeedsYou && n.told[it.Name] != it.Why {
			render.Say("%s needs you: %s; answer in belay top, or with belay attach %s", it.Name, it.Why, it.Name)
		}
		n.told[it.Name] = it.Why
	}
}
