package knowledgecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/agent/briefing"
	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/keeper"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/feed"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/supervisor"
)

// Handoff returns the command `belay handoff`.
func Handoff() *cobra.Command {
	cmd := command.Group("handoff", "Write a briefing to a file, for an agent that belay cannot type to")
	sub := func(use, short, example string, args int) *cobra.Command {
		return &cobra.Command{
			Use:     use,
			Short:   short,
			Example: "  belay handoff " + example,
			Args:    cobra.ExactArgs(args),
		}
	}
	type folder = briefing.Handoffs
	cmd.AddCommand(
		writeHandoffCommand(),
		onHandoffs(sub("read ID|NAME", "Print a handoff, or an agent's newest handoff", "read dev", 1),
			func(d folder, args []string) (briefing.Handoff, error) { return d.Read(args[0]) },
			func(h briefing.Handoff) { fmt.Print(scrub.Text(h.Text)) }),
		onHandoffs(sub("list", "List handoffs, newest first", "list", 0),
			func(d folder, _ []string) ([]briefing.Handoff, error) { return d.List() }, printHandoffs),
		onHandoffs(sub("forget ID|NAME", "Delete a handoff, or an agent's newest handoff", "forget dev", 1),
			func(d folder, args []string) (briefing.Handoff, error) { return d.Forget(args[0]) },
			func(h briefing.Handoff) { render.Say("deleted %s", h.ID) }),
		onHandoffs(sub("prune", "Delete handoffs older than 24 hours, as every handoff command does", "prune", 0),
			func(d folder, _ []string) ([]briefing.Handoff, error) { return d.Prune() },
			func(pruned []briefing.Handoff) { render.Say("deleted %d", len(pruned)) }),
	)
	return cmd
}

// onHandoffs makes cmd act on the state directory's handoffs, and print the result: as JSON, or with show.
func onHandoffs[T any](
	cmd *cobra.Command, do func(briefing.Handoffs, []string) (T, error), show func(T),
) *cobra.Command {
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = command.Act(func(_ context.Context, args []string) error {
		dir, err := statedir.Default()
		if err != nil {
			return err
		}
		result, err := do(briefing.Handoffs(dir.Handoffs()), args)
		return render.Result(result, err, *asJSON, show)
	})
	return cmd
}

func writeHandoffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "write NAME",
		Short:             "Write an agent's briefing to a file, without credentials, and print its path",
		ValidArgsFunction: command.CompleteAgent,
		Args:              command.OneName,
		Long: "Write the briefing that NAME would get. If belay has run an agent with that name, its role,\n" +
			"task, instructions, skills and session are the defaults.",
		Example: "  belay handoff write dev\n  belay handoff write editor --role reviewer --task T-12 --skill retries",
	}
	var o briefing.Order
	f := cmd.Flags()
	asJSON := command.JSONFlag(cmd)
	f.StringVar(&o.Role, "role", "", "the agent's `role`")
	f.StringVar(&o.Task, "task", "", "the agent's `task`")
	f.StringVar(&o.Instructions, "instructions", "", "the role's instructions, as `text`")
	f.StringVar(&o.Session, "session", "", "the `id` of the session that the handoff belongs to")
	f.StringSliceVar(&o.Skills, "skill", nil, "the `ids` of the agent's skills")
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		dir, err := statedir.Default()
		if os.Getenv(keeper.DoorVariable) != "" {
			err = errors.New("a handoff is written by the operator, outside a sandbox")
		}
		err = cmp.Or(err, spec.CheckName(args[0]))
		if err != nil {
			return err
		}
		known, err := c.Status(ctx, supervisor.Target{Name: args[0]})
		if err == nil {
			o.Session = cmp.Or(o.Session, known.Agents[0].SessionID)
		}
		h, err := o.Write(ctx, dir.Agent(args[0]), c.Memory)
		return render.Result(h, err, *asJSON, func(h briefing.Handoff) { fmt.Println(h.Path) })
	})
	return cmd
}

func printHandoffs(all []briefing.Handoff) {
	w := render.NewTable()
	fmt.Fprintln(w, "ID\tROLE\tTASK\tAGE")
	for _, h := range all {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", h.ID, scrub.Line(h.Role, 40), scrub.Line(h.Task, 60), feed.Age(time.Since(h.Time)))
	}
	_ = w.Flush()
}
