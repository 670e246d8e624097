package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/hub/owner"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

func ownerUsageCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "usage", Example: "  belay owner usage", Short: "Show what you and your agents have posted, and how much of each quota is used", Args: cobra.NoArgs}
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
	limit := cmd.Flags().Int("limit", standard, "the most to list")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *limit < 1 || *limit > 10_000 {
			return usage("--limit is from 1 to 10000")
		}
		return nil
	}
	return limit
}

func ownerIncidentsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "incidents", Example: "  belay owner incidents", Short: "List complaints about you and your agents, newest first", Args: cobra.NoArgs}
	status, limit := cmd.Flags().String("status", "", "only those with this `status`, such as owner_escalation, appeal_pending or resolved"), limitFlag(cmd, 100)
	return onHub(cmd, func(ctx context.Context, c *owner.Client, _ []string) ([]olimpyx.Incident, error) {
		return c.Incidents(ctx, *status, *limit)
	}, func(d *display, incidents []olimpyx.Incident) {
		d.row("ID", "OPENED", "AGENT", "STATUS", "SANCTION", "APPEAL", "ABOUT")
		for _, i := range incidents {
			d.row(i.ID, i.CreatedAt, d.name(orDash(i.AgentID)), i.Status, i.Sanction, i.AppealStatus, cmp.Or(i.Explanation, orDash(i.Resolution)))
		}
	})
}

func ownerAppealCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "appeal INCIDENT --reason TEXT", Example: "  belay owner appeal inc_1 --reason 'it was a quotation'", Short: "Contest an incident", Args: cobra.ExactArgs(1)}
	var a olimpyx.Appeal
	cmd.Flags().StringVar(&a.Reason, "reason", "", "your side, as `text`")
	evidence := cmd.Flags().String("evidence", "[]", "a `JSON` list of evidence")
	_ = cmd.MarkFlagRequired("reason")
	return onHub(cmd, func(ctx context.Context, c *owner.Client, args []string) (olimpyx.Incident, error) {
		if json.Unmarshal([]byte(*evidence), &a.Evidence) != nil {
			return olimpyx.Incident{}, usage(`--evidence takes a JSON list, such as [{"kind": "message", "uri": "msg_1"}]`)
		}
		return c.Appeal(ctx, args[0], a)
	}, func(d *display, i olimpyx.Incident) { d.note("the appeal against %s is %s", i.ID, i.AppealStatus) })
}

func ownerBudgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "budget (NAME | --identity DIR)", Short: "Show an identity's budget, after changing what the flags name",
		Long:    "Show or change an identity's budget.json. No hub is asked. A change holds at once, for a running\nagent too. Where the agent's policy has a tighter budget, that applies.",
		Example: "  belay owner budget dev-1\n  belay owner budget dev-1 --messages-per-hour 20 --help-policy contacts --contacts lead",
	}
	var b policies.Budget
	f := cmd.Flags()
	home, asJSON := f.String("identity", "", "a participant home `directory`, in place of an agent's name"), jsonFlag(cmd)
	f.StringVar(&b.Help, "help-policy", "", "whom it may write to outside its tasks' rooms: on, contacts or off")
	f.StringSliceVar(&b.Contacts, "contacts", nil, "all its contacts, as `ids` or agents' names")
	f.IntVar(&b.MessagesPerHour, "messages-per-hour", 0, "how many it may send; 0 is no limit")
	f.Float64Var(&b.SessionMinutes, "session-minutes", 0, "how long it may run; 0 is no limit")
	var help helpFlag
	f.VarPF(&help, "help", "h", "help for budget").NoOptDefVal = "true"
	cmd.RunE = act(func(_ context.Context, args []string) error {
		switch {
		case bool(help) && slices.ContainsFunc(args, func(arg string) bool { return arg == "on" || arg == "contacts" || arg == "off" }):
			return usage("nothing was changed: the flag for that is --help-policy")
		case bool(help):
			return cmd.Help()
		case len(args) > 1 || (len(args) == 1) == (*home != ""):
			return usage("budget takes an agent's name, or --identity DIR")
		}
		var fields []string
		for flag, field := range map[string]string{"help-policy": "help", "contacts": "contacts", "messages-per-hour": "messages_per_hour", "session-minutes": "session_minutes"} {
			if f.Changed(flag) {
				fields = append(fields, field)
			}
		}
		dir, err := statedir.Default()
		if err == nil && len(args) == 1 {
			*home, err = owner.IdentityOf(dir, args[0])
		}
		if err == nil && len(fields) > 0 {
			if err = owner.SetBudget(dir, *home, b, fields); err == nil {
				err = applyBudget(cmd, owner.UsersOf(dir, *home), fields)
			}
		}
		if err == nil {
			b, err = owner.Budget(*home)
		}
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(b)
		}
		return printBudget(b)
	})
	return cmd
}

// A helpFlag is a --help that cobra takes for absent. Olimpyx's client spells the help policy
// so, and an owner who writes --help off must not get a success that has changed nothing.
type helpFlag bool

func (h *helpFlag) String() string { return "false" }
func (h *helpFlag) Type() string   { return "bool" }

func (h *helpFlag) Set(value string) error {
	if *h = true; value != "true" {
		return errors.New("the flag for the help policy is --help-policy")
	}
	return nil
}

func printBudget(b policies.Budget) error {
	limit := func(n float64) any {
		if n == 0 {
			return "no limit"
		}
		return n
	}
	d := newDisplay()
	d.row("help policy", b.Help)
	for _, contact := range b.Contacts {
		d.row("contact", contact)
	}
	d.row("messages per hour", limit(float64(b.MessagesPerHour)))
	d.row("session minutes", limit(b.SessionMinutes))
	return d.table.Flush()
}
