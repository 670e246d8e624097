package agentcmd

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/supervisor"
)

// maxUndoneLines is how many of the changed files are named.
const maxUndoneLines = 20

// Undo returns the command `belay undo`.
func Undo() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo NAME",
		Short: "Take an agent's files back to before a turn",
		Long: "Take back the last turn that changed a file, or with --turn N all turns from N on. A second undo takes\n" +
			"back the first. The agent is told with its next prompt. In a clone its commits go back too, and the\n" +
			"branch belay/NAME follows. In your own directory, a file that you have edited since is left alone.\n\n" +
			"The exit code is 1 if any file did not go back.",
		Example:           "  belay undo dev\n  belay undo dev --turn 1",
		Annotations:       command.Traits(command.RemoteClient),
		ValidArgsFunction: command.CompleteAgent,
		Args:              command.OneName,
	}
	target := command.TargetFlag(cmd)
	asJSON := command.JSONFlag(cmd)
	turn := cmd.Flags().Int("turn", 0, "go back to before turn `N`, counting from 1")
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		if cmd.Flags().Changed("turn") && *turn < 1 {
			return exit.Usagef("--turn counts from 1")
		}
		done, err := c.Undo(ctx, target(args[0]), *turn)
		if err := render.Result(done, err, *asJSON, printUndone); err != nil {
			return err
		}
		if done.TotalKept > 0 {
			return fmt.Errorf("%d of the files of %s did not go back", done.TotalKept, done.Name)
		}
		return nil
	})
	return cmd
}

func printUndone(done supervisor.Undone) {
	switch {
	case done.Total > 0 || done.Commit != "":
		fmt.Printf("%s is back to %s\n", done.Name, done.Goal())
	case done.TotalKept == 0:
		fmt.Printf("the files of %s were already as they were %s\n", done.Name, done.Goal())
	}
	listed := done.Files[:min(len(done.Files), maxUndoneLines)]
	for _, f := range listed {
		fmt.Printf("  %-8s  %s\n", f.How, scrub.Line(f.Path, 300))
	}
	printRest(done.Total - len(listed))
	for _, f := range done.Kept {
		fmt.Printf("  %-8s  %s: %s\n", "kept", scrub.Line(f.Path, 300), scrub.Line(f.Why, 300))
	}
	printRest(done.TotalKept - len(done.Kept))
	if done.Commit != "" {
		fmt.Printf("%s is at %.12s\n", scrub.Line(done.Branch, 300), done.Commit)
	}
	if len(done.Hosts) > 0 {
		fmt.Println("belay cannot undo what it did at:", scrub.Line(strings.Join(done.Hosts, ", "), 4000))
	}
	for _, note := range done.Notes {
		fmt.Println(scrub.Line(note, 1000))
	}
	if done.Turn > 0 && (done.Total > 0 || done.Commit != "") {
		fmt.Println("to take this back: belay undo", done.Name)
	}
}

func printRest(count int) {
	if count > 0 {
		fmt.Printf("  and %d more\n", count)
	}
}
