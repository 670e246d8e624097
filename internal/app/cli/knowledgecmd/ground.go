package knowledgecmd

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/agent/corpus"
	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/scrub"
)

// Ground returns the command `belay ground`.
func Ground() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ground DOMAIN QUERY",
		Short: "Search a team's CSV knowledge base, and rate how well it answers",
		Args:  cobra.MinimumNArgs(2),
		Long: "Search the corpus that skills/DOMAIN/ground.toml describes. " +
			"DOMAIN may also be the path of a folder or a manifest.",
		Example: "  belay ground retries 'the request timed out'\n" +
			"  belay ground retries 'duplicate key' --where area=database",
	}
	q := corpus.Query{}
	asJSON := command.JSONFlag(cmd)
	where := cmd.Flags().StringArray("where", nil,
		"search only the rows with `COLUMN=VALUE`; repeat a column to allow another value")
	cmd.Flags().IntVar(&q.Limit, "limit", 3, "show at most this many rows")
	cmd.RunE = command.Act(func(_ context.Context, args []string) (err error) {
		q.Text = strings.Join(args[1:], " ")
		q.Where, err = corpus.ParseWhere(*where)
		if err != nil {
			return exit.Usagef("--where: %w", err)
		}
		corpus, err := corpus.Open(args[0])
		if err != nil {
			return err
		}
		answer, err := corpus.Search(q)
		return render.Result(answer, err, *asJSON, printGrounding)
	})
	return cmd
}

func printGrounding(a corpus.Answer) {
	line := func(format string, args ...any) { fmt.Println(scrub.Line(fmt.Sprintf(format, args...), 1<<20)) }
	for i, row := range a.Rows {
		line("%d. %s:%d", i+1, row.File, row.Line)
		for _, column := range a.Columns {
			render.Indented("   ", column+": "+strings.ReplaceAll(row.Values[column], "\n", "\n  "))
		}
	}
	for _, decision := range a.Decisions {
		line("decision: %s", decision)
	}
	switch {
	case a.Searched == 0:
		line("confidence: none (no row passes the filters)")
	case len(a.Unmatched) > 0:
		line("confidence: %s (no row has: %s)", a.Confidence, strings.Join(a.Unmatched, ", "))
	default:
		line("confidence: %s", a.Confidence)
	}
	line("not covered: %s", a.NotCovered)
	line("source: %s; maintained by %s; checked %s", a.Source, a.Maintainer, a.Checked)
}
