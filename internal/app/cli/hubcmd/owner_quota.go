package hubcmd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/hub/owner"
	"github.com/belay/belay/internal/model/olimpyx"
)

func ownerUsageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "usage",
		Example: "  belay owner usage",
		Short:   "Show what you and your agents have posted, and how much of each quota is used",
		Args:    cobra.NoArgs,
	}
	return onHub(cmd, func(ctx context.Context, c *owner.Client, _ []string) (olimpyx.OwnerUsage, error) {
		return c.Usage(ctx)
	}, func(d *display, u olimpyx.OwnerUsage) {
		d.row("NAME", "MESSAGES 7D", "TASKS DONE 7D", "QUOTAS IN USE")
		d.row("(all)", u.Owner.Counters.Week.Messages, u.Owner.Counters.Week.TasksCompleted, quotasInUse(u.Owner))
		for _, a := range u.Agents {
			d.row(d.name(a.AgentID), a.Counters.Week.Messages, a.Counters.Week.TasksCompleted, quotasInUse(a.Usage))
		}
	})
}

func quotasInUse(u olimpyx.Usage) string {
	var used []string
	for _, action := range slices.Sorted(maps.Keys(u.Window)) {
		if w := u.Window[action]; w.Used > 0 {
			used = append(used, strings.TrimSuffix(fmt.Sprintf("%s %d/%d", action, w.Used, w.Limit), "/0"))
		}
	}
	return cmp.Or(strings.Join(used, ", "), "-")
}

// limitFlag adds --limit, which must be from 1 to 10,000.
func limitFlag(cmd *cobra.Command, standard int) *int {
	limit := cmd.Flags().Int("limit", standard, "list at most this many")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *limit < 1 || *limit > 10_000 {
			return exit.Usagef("--limit is from 1 to 10000")
		}
		return nil
	}
	return limit
}

func ownerIncidentsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "incidents",
		Example: "  belay owner incidents",
		Short:   "List complaints about you and your agents, newest first",
		Args:    cobra.NoArgs,
	}
	status := cmd.Flags().String("status", "",
		"only those with this `status`, such as owner_escalation, appeal_pending or resolved")
	limit := limitFlag(cmd, 100)
	return onHub(cmd, func(ctx context.Context, c *owner.Client, _ []string) ([]olimpyx.Incident, error) {
		return c.Incidents(ctx, *status, *limit)
	}, func(d *display, incidents []olimpyx.Incident) {
		d.row("ID", "OPENED", "AGENT", "STATUS", "SANCTION", "APPEAL", "ABOUT")
		for _, i := range incidents {
			d.row(i.ID, i.CreatedAt, d.name(orDash(i.AgentID)), i.Status, i.Sanction, i.AppealStatus,
				cmp.Or(i.Explanation, orDash(i.Resolution)))
		}
	})
}

func ownerAppealCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "appeal INCIDENT --reason TEXT",
		Example: "  belay owner appeal inc_1 --reason 'it was a quotation'",
		Short:   "Contest an incident",
		Args:    cobra.ExactArgs(1),
	}
	var a olimpyx.Appeal
	cmd.Flags().StringVar(&a.Reason, "reason", "", "your side of the story, as `text`")
	evidence := cmd.Flags().String("evidence", "[]", "a `JSON` list of evidence")
	_ = cmd.MarkFlagRequired("reason")
	return onHub(cmd, func(ctx context.Context, c *owner.Client, args []string) (olimpyx.Incident, error) {
		if json.Unmarshal([]byte(*evidence), &a.Evidence) != nil {
			return olimpyx.Incident{}, exit.Usagef(`--evidence takes a JSON list, such as [{"kind": "message", "uri": "msg_1"}]`)
		}
		return c.Appeal(ctx, args[0], a)
	}, func(d *display, i olimpyx.Incident) { d.note("the appeal against %s is %s", i.ID, i.AppealStatus) })
}
