package knowledgecmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/supervisor"
)

// Memory returns the command `belay memory`.
func Memory() *cobra.Command {
	cmd := command.Group("memory", "Store and recall facts, as the operator or as an agent", command.TextFromInput)
	cmd.AddCommand(rememberCommand(), recallCommand(), listMemoryCommand(), updateMemoryCommand(), reviewCommand(),
		restoreCommand(), forgetCommand())
	return cmd
}

// withMemory is command.Act for a body that uses memory: in a sandbox as that agent, and elsewhere as the operator.
func withMemory(body func(context.Context, memory.Client, []string) error) command.RunE {
	if c, inside := command.OwnKeeper(); inside {
		return command.Act(func(ctx context.Context, args []string) error { return body(ctx, c.Memory, args) })
	}
	return command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		return body(ctx, c.Memory, args)
	})
}

// onMemory makes cmd perform an operation, and print the result: as JSON, or with show.
func onMemory[P, R any](
	cmd *cobra.Command, op rpc.Method[P, R], params func(args []string) (P, error), show func(R),
) *cobra.Command {
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = withMemory(func(ctx context.Context, c memory.Client, args []string) error {
		p, err := params(args)
		if err != nil {
			return err
		}
		result, err := op.Call(ctx, c, p)
		return render.Result(result, err, *asJSON, show)
	})
	return cmd
}

// fieldFlags adds the flags for a fact, and returns what reads them. The text "-" is standard input.
func fieldFlags(cmd *cobra.Command) func(words []string) (memory.Fields, error) {
	var fields memory.Fields
	f := cmd.Flags()
	f.StringVar(&fields.Kind, "kind", "", "one of "+strings.Join(memory.Kinds, ", "))
	f.StringSliceVar(&fields.Tags, "tag", nil, "up to 10 `tags`, separated by commas")
	f.StringVar(&fields.Project, "project", "", "the project's `name`")
	importance := f.Int("importance", 0, "from 1 to 10")
	f.StringVar(&fields.About, "about", "", "the `date` that the fact is about, such as 2026-03-01")
	return func(words []string) (_ memory.Fields, err error) {
		if f.Changed("importance") {
			fields.Importance = importance
		}
		fields.Text = strings.Join(words, " ")
		if fields.Text == "-" {
			fields.Text, err = command.ReadText(os.Stdin)
		}
		if err == nil && !utf8.ValidString(fields.Text) {
			err = errors.New("the text is not UTF-8")
		}
		return fields, err
	}
}

func rememberCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remember TEXT",
		Short: "Store one fact, and print its id",
		Args:  cobra.MinimumNArgs(1),
		Long: "Store one fact. By default it is personal, its kind is semantic, its importance is 5 and its\n" +
			"date is now. If TEXT is -, read it from standard input.",
		Example: "  belay memory remember 'Never push to main' --kind rule --scope global\n" +
			"  belay memory remember 'The API keeps v1 until June' --kind decision --with qa,lead --tag api",
	}
	var n memory.Note
	f := cmd.Flags()
	fields := fieldFlags(cmd)
	f.StringVar(&n.Scope, "scope", "", "personal, shared or global")
	f.StringSliceVar(&n.With, "with", nil, "share it with these `agents`")
	f.StringVar(&n.Agent, "agent", "", "as the operator, put it in the memory of the agent with this `name`")
	command.MarkFlag(cmd, "agent", command.NotEmpty)
	f.StringVar(&n.Replaces, "replaces", "", "retire the memory with this `id`, and take its fields as the defaults")
	f.StringVar(&n.Key, "key", "", "an idempotency key: a repeat with it stores nothing")
	return onMemory(cmd, memory.Remember, func(args []string) (_ memory.Note, err error) {
		n.Fields, err = fields(args)
		return n, err
	}, func(r memory.Record) {
		fmt.Println(r.ID)
		switch standing := r.Kind == memory.Rule || r.Kind == memory.Decision; {
		case standing && !r.Confirmed:
			render.Say("other agents' briefings get it once an operator confirms it")
		case standing && r.Owner == memory.Operator && r.Scope == memory.Personal:
			render.Say("this is your own note, and no agent is briefed with it; for that use --agent, --with or --scope global")
		}
	})
}

func filterFlags(cmd *cobra.Command, into *memory.Filter, limit int) (show func([]memory.Record)) {
	f := cmd.Flags()
	f.StringSliceVar(&into.Scopes, "scope", nil, "the `scopes` to read: personal (the default), shared, global or all")
	f.StringVar(&into.Agent, "agent", "", "as the operator, see the memories of the agent with this `name`")
	command.MarkFlag(cmd, "agent", command.NotEmpty)
	f.StringSliceVar(&into.Kinds, "kind", nil, "show only these `kinds`")
	f.StringSliceVar(&into.Tags, "tag", nil, "show only memories with all these `tags`")
	f.StringVar(&into.Project, "project", "", "show only the project with this `name`")
	f.StringVar(&into.Since, "since", "", "only about this `date` or later: 2026-03-01, a time, or 7d for a week ago")
	f.StringVar(&into.Until, "until", "", "only about this `date` or earlier")
	f.BoolVar(&into.Retired, "retired", false, "show retired memories instead")
	f.IntVar(&into.Limit, "limit", limit, "show at most this many")
	return func(records []memory.Record) {
		printMemories(records...)
		if len(records) == 0 && len(into.Scopes) == 0 {
			render.Say("no personal memory matches; --scope all looks further")
		} else if len(records) == 0 {
			render.Say("no memory matches")
		}
	}
}

func recallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recall QUERY",
		Short: "Find the memories that best match some words",
		Args:  cobra.MinimumNArgs(1),
		Example: "  belay memory recall 'how do we deploy' --scope all\n" +
			"  belay memory recall outage --kind episodic --since 30d",
	}
	var q memory.Query
	return onMemory(cmd, memory.Recall, func(args []string) (memory.Query, error) {
		q.Text = strings.Join(args, " ")
		return q, nil
	}, filterFlags(cmd, &q.Filter, 10))
}

func listMemoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List memories, newest first",
		Example: "  belay memory list --agent dev --kind rule",
		Args:    cobra.NoArgs,
	}
	var f memory.Filter
	cmd.Flags().StringVar(&f.Before, "before", "", "continue from the memory with this `id`")
	show := filterFlags(cmd, &f, 50)
	return onMemory(cmd, memory.List, func([]string) (memory.Filter, error) { return f, nil },
		func(records []memory.Record) {
			show(records)
			if len(records) > 0 && len(records) == f.Limit {
				render.Say("there may be more: add --before %s", records[len(records)-1].ID)
			}
		})
}

func updateMemoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "update ID [TEXT]",
		Short:   "Propose a correction for an operator to review, and print its id",
		Args:    cobra.MinimumNArgs(1),
		Example: "  belay memory update mem_… 'Staging is on port 8443' --reason 'it moved on Monday'",
	}
	fields := fieldFlags(cmd)
	reason := cmd.Flags().String("reason", "", "the reason, for the operator to read")
	return onMemory(cmd, memory.Update, func(args []string) (memory.Proposal, error) {
		f, err := fields(args[1:])
		return memory.Proposal{ID: args[0], Fields: f, Reason: *reason}, err
	}, func(c memory.Correction) {
		fmt.Println(c.ID)
		render.Say("the memory stays as it is until an operator runs belay memory review apply %s", c.ID)
	})
}

func reviewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "review",
		Short:   "List the corrections, rules and decisions that wait for an operator",
		Example: "  belay memory review\n  belay memory review confirm mem_…",
		Args:    cobra.NoArgs,
	}
	for _, v := range []struct{ action, id, short string }{
		{"apply", "cor_…", "Apply a correction, if its memory has not changed since"},
		{"rollback", "cor_…", "Undo an applied correction, if its memory has not changed since"},
		{"confirm", "mem_…", "Let an agent's rule or decision into other agents' briefings"},
		{"reject", "cor_…", "Close a correction, or retire a memory"},
	} {
		decide := &cobra.Command{
			Use:     v.action + " ID",
			Short:   v.short,
			Example: "  belay memory review " + v.action + " " + v.id,
			Args:    cobra.ExactArgs(1),
		}
		cmd.AddCommand(onMemory(decide, memory.Decide, func(args []string) (memory.Verdict, error) {
			return memory.Verdict{Action: v.action, ID: args[0]}, nil
		}, printMemory))
	}
	closedToo := cmd.Flags().Bool("all", false, "show closed corrections too")
	return onMemory(cmd, memory.Review, func([]string) (bool, error) { return *closedToo, nil }, printQueue)
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "restore ID",
		Short:   "Undo --replaces: bring a retired memory back, and retire the one that replaced it",
		Example: "  belay memory list --retired\n  belay memory restore mem_…",
		Args:    cobra.ExactArgs(1),
	}
	return onMemory(cmd, memory.Restore, func(args []string) (string, error) { return args[0], nil }, printMemory)
}

func forgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "forget ID...",
		Short:   "Show what would be erased permanently, and erase it with --yes",
		Example: "  belay memory forget mem_…\n  belay memory forget mem_… --yes",
		Args:    cobra.MinimumNArgs(1),
	}
	yes := cmd.Flags().Bool("yes", false, "erase them, with their corrections")
	return onMemory(cmd, memory.Forget, func(args []string) (memory.Erasure, error) {
		return memory.Erasure{IDs: args, Confirm: *yes}, nil
	}, func(e memory.Erased) {
		printMemories(e.Memories...)
		if e.Done {
			render.Say("erased %d", len(e.Memories))
		} else {
			render.Say("nothing has been erased yet; add --yes")
		}
	})
}
