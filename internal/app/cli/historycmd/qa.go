package historycmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/hub/hubproxy"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/supervisor"
)

// QA returns the command `belay qa`.
func QA() *cobra.Command {
	cmd := command.Group("qa", "Review the work that waits to land, as an agent that may accept QA")
	cmd.Example = "  belay qa list\n  belay qa show cart"
	cmd.AddCommand(qaList(), qaShow(),
		qaJudge("accept", "Accept an agent's work at one commit", "'Covers negative totals'"),
		qaJudge("reject", "Reject an agent's work at one commit", "'It rounds twice'"))
	return cmd
}

// qaSource is the operator's client, or an agent's keeper.
type qaSource interface {
	QAChanges(context.Context) ([]api.QAChange, error)
	QAChange(ctx context.Context, name string) (api.QAChange, error)
}

type keeperQA struct{ door hubproxy.Client }

func (k keeperQA) QAChanges(ctx context.Context) ([]api.QAChange, error) {
	return hubproxy.Relay(ctx, k.door, api.QAList, rpc.None{})
}

func (k keeperQA) QAChange(ctx context.Context, name string) (api.QAChange, error) {
	return hubproxy.Relay(ctx, k.door, api.QAShow, name)
}

func withQA(body func(context.Context, qaSource, []string) error) command.RunE {
	if door, inside := command.OwnKeeper(); inside {
		return command.Act(func(ctx context.Context, args []string) error { return body(ctx, keeperQA{door}, args) })
	}
	return command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		return body(ctx, c, args)
	})
}

func qaList() *cobra.Command {
	cmd := &cobra.Command{
		Use:         "list",
		Short:       "List the work that waits to land, and the verdicts on it",
		Example:     "  belay qa list --json",
		Annotations: command.Traits(command.RemoteClient),
		Args:        cobra.NoArgs,
	}
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = withQA(func(ctx context.Context, source qaSource, _ []string) error {
		changes, err := source.QAChanges(ctx)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return render.JSON(changes)
		case len(changes) == 0:
			render.Say("no work waits to land")
			return nil
		}
		w := render.NewTable()
		fmt.Fprintln(w, "AGENT\tCOMMIT\tACCEPTANCE\tVERDICTS")
		for _, c := range changes {
			need := "optional"
			if c.Required {
				need = "required"
			}
			fmt.Fprintf(w, "%s\t%.12s\t%s\t%s\n", c.Author, c.Commit, need, cmp.Or(verdictWords(c.Verdicts), "none"))
		}
		return w.Flush()
	})
	return cmd
}

func verdictWords(verdicts []evidence.Verdict) string {
	var words []string
	for _, v := range verdicts {
		words = append(words, evidence.Join(": ", v.Word()+" by "+v.Reviewer, scrub.Line(v.Reason, 200)))
	}
	return strings.Join(words, "; ")
}

func qaShow() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "show NAME",
		Short:             "Print the commit and the exact change that an agent would land",
		Example:           "  belay qa show cart\n  belay qa show cart | git apply",
		Annotations:       command.Traits(command.RemoteClient),
		ValidArgsFunction: command.CompleteAgent,
		Args:              command.OneName,
	}
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = withQA(func(ctx context.Context, source qaSource, args []string) error {
		c, err := source.QAChange(ctx, args[0])
		if err != nil {
			return err
		}
		if *asJSON {
			return render.JSON(struct {
				api.QAChange
				Patch string `json:"patch"`
			}{c, string(c.Patch)})
		}
		fmt.Printf("agent   %s\nbase    %s\ncommit  %s\n", c.Author, c.Base, c.Commit)
		if words := verdictWords(c.Verdicts); words != "" {
			fmt.Println("so far ", words)
		}
		if _, reviews := source.(keeperQA); reviews {
			fmt.Printf("answer  belay qa accept|reject %s %s --reason 'WHY'\n", c.Author, c.Commit)
		}
		fmt.Println()
		if term.IsTerminal(int(os.Stdout.Fd())) {
			return render.Palette(false).Patch(os.Stdout, c.Patch)
		}
		_, err = os.Stdout.Write(c.Patch)
		return err
	})
	return cmd
}

func qaJudge(verb, short, sampleReason string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   verb + " NAME COMMIT",
		Short: short,
		Long: short + ", from inside the sandbox of an agent that has may_qa_accept.\n" +
			"COMMIT is the full name that belay qa show prints. Any later change needs a new verdict.",
		Example: fmt.Sprintf("  belay qa %s cart 8f0c2b1d… --reason %s", verb, sampleReason),
		Args:    cobra.ExactArgs(2),
	}
	asJSON := command.JSONFlag(cmd)
	reason := cmd.Flags().String("reason", "", "why; it is published in the landing statement")
	cmd.RunE = command.Act(func(ctx context.Context, args []string) error {
		door, inside := command.OwnKeeper()
		if !inside {
			return hint.With(errors.New("only an agent that has may_qa_accept gives a verdict, from inside its sandbox"),
				"start one with --may-qa-accept, and ask it to review %s", scrub.Line(args[0], 64))
		}
		p := api.QAParams{Author: args[0], Commit: args[1], Accept: verb == "accept", Reason: *reason}
		v, err := hubproxy.Relay(ctx, door, api.QAJudge, p)
		return render.Result(v, err, *asJSON, func(v evidence.Verdict) { fmt.Println(v.QAVerdict) })
	})
	return cmd
}
