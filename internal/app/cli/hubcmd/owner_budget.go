package hubcmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/hub/owner"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
	"github.com/belay/belay/supervisor"
)

// applyBudget applies a changed budget to these agents. If there are none, it starts no supervisor.
func applyBudget(cmd *cobra.Command, agents, fields []string) error {
	if len(agents) == 0 {
		return nil
	}
	return command.WithClient(func(ctx context.Context, c *supervisor.Client, names []string) (err error) {
		for _, name := range names {
			err = errors.Join(err, enforceBudget(ctx, c, name, fields))
		}
		return err
	})(cmd, agents)
}

// enforceBudget applies what owner.SetBudget wrote to these fields, even if that grants more.
// It accepts no other change, because the agent may have edited its policy.
func enforceBudget(ctx context.Context, c *supervisor.Client, name string, fields []string) error {
	st, err := c.Review(ctx, supervisor.Target{Name: name}, "")
	if err != nil || st.Policy == nil {
		return err
	}
	named := func(c policies.Change) bool {
		field, ok := strings.CutPrefix(c.Key, "budget.")
		return ok && slices.Contains(fields, field)
	}
	switch e := st.Policy; {
	case e.Error != "":
		return hint.With(fmt.Errorf("the budget is saved, but not applied to %s: %s", name, e.Error),
			"fix that, then see belay policy apply %s", name)
	case !slices.ContainsFunc(e.Wider, named):
		return nil
	case slices.ContainsFunc(e.Wider, func(c policies.Change) bool { return !named(c) }):
		err := fmt.Errorf("the budget is saved, but not applied to %s, whose policy also grants other new access", name)
		return hint.With(err, "review it with belay policy apply %s", name)
	}
	_, err = c.Review(ctx, supervisor.Target{Name: name, Generation: st.Generation}, supervisor.Acceptance(st.Policy.ID))
	return err
}

func ownerBudgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "budget (NAME | --identity DIR)",
		Short: "Show or change an identity's budget",
		Long: "Show or change an identity's budget.json, without contacting a hub. A change applies at once,\n" +
			"even to a running agent. If the agent's policy has a tighter budget, the tighter one applies.",
		Example: "  belay owner budget dev-1\n" +
			"  belay owner budget dev-1 --messages-per-hour 20 --help-policy contacts --contacts lead",
	}
	var b policies.Budget
	f := cmd.Flags()
	home := f.String("identity", "", "a participant home `directory`, in place of an agent's name")
	asJSON := command.JSONFlag(cmd)
	f.StringVar(&b.Help, "help-policy", "", "whom the agent may write to outside its tasks' rooms: on, contacts or off")
	f.StringSliceVar(&b.Contacts, "contacts", nil, "all its contacts, as `ids` or agents' names")
	f.IntVar(&b.MessagesPerHour, "messages-per-hour", 0, "how many messages the agent may send in an hour; 0 is no limit")
	f.Float64Var(&b.SessionMinutes, "session-minutes", 0, "how many minutes the agent may run; 0 is no limit")
	var help helpFlag
	f.VarPF(&help, "help", "h", "help for budget").NoOptDefVal = "true"
	cmd.RunE = command.Act(func(_ context.Context, args []string) error {
		switch {
		case bool(help) && slices.ContainsFunc(args, isHelpPolicy):
			return exit.Usagef("nothing was changed: the flag for that is --help-policy")
		case bool(help):
			return cmd.Help()
		case len(args) > 1 || (len(args) == 1) == (*home != ""):
			return exit.Usagef("budget takes an agent's name, or --identity DIR")
		}
		dir, err := statedir.Default()
		if err != nil {
			return err
		}
		if len(args) == 1 {
			*home, err = owner.IdentityOf(dir, args[0])
			if err != nil {
				return err
			}
		}
		if err := changeBudget(cmd, dir, *home, b); err != nil {
			return err
		}
		b, err = owner.Budget(*home)
		if err != nil {
			return err
		}
		if *asJSON {
			return render.JSON(b)
		}
		return printBudget(b)
	})
	return cmd
}

func isHelpPolicy(word string) bool { return word == "on" || word == "contacts" || word == "off" }

// budgetFields maps each flag of `owner budget` to its field in budget.json.
var budgetFields = map[string]string{
	"help-policy":       "help",
	"contacts":          "contacts",
	"messages-per-hour": "messages_per_hour",
	"session-minutes":   "session_minutes",
}

// changeBudget saves the fields of b whose flags were given, and applies them to the agents that use the identity.
func changeBudget(cmd *cobra.Command, dir statedir.Dir, home string, b policies.Budget) error {
	var fields []string
	for flag, field := range budgetFields {
		if cmd.Flags().Changed(flag) {
			fields = append(fields, field)
		}
	}
	if len(fields) == 0 {
		return nil
	}
	if err := owner.SetBudget(dir, home, b, fields); err != nil {
		return err
	}
	return applyBudget(cmd, owner.UsersOf(dir, home), fields)
}

// A helpFlag is a --help that cobra does not act on. The Olimpyx client uses --help for the help policy,
// so an owner who types --help off must get an error, not a success that changed nothing.
type helpFlag bool

func (h *helpFlag) String() string { return "false" }

func (h *helpFlag) Type() string { return "bool" }

func (h *helpFlag) Set(value string) error {
	*h = true
	if value != "true" {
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
