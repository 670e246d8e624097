package agentcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/daemon/landing"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/supervisor"
)

// landedOutputLines is how much of a failed check's output belay land shows.
const landedOutputLines = 20

// Land returns the command `belay land`.
func Land() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "land NAME...",
		Short: "Merge an agent's work, check the result, and move your branch",
		Long: "Merge each agent's work onto the present head of your branch, run its check on exactly that tree\n" +
			"in a fresh sandbox, sign a statement of what was seen, and move the branch if it has not moved.\n" +
			"If the branch is checked out, its files follow; uncommitted work is never overwritten. Work that\n" +
			"does not land changes nothing, and the other names still land. belay does not push.\n\n" +
			"The exit code is that of the first name that did not land: 119 for a conflict, 120 for a failed\n" +
			"check, 125 if a policy, the agent's state or your own work is in the way, and 1 for any other error.",
		Example: "  belay land cart\n  belay land cart tax search --squash\n  belay land cart --onto release\n" +
			"  belay land cart --hand-back",
		Annotations:       command.Traits(command.RemoteClient),
		ValidArgsFunction: completeMoreAgents,
		Args: func(_ *cobra.Command, names []string) error {
			if len(names) == 0 || slices.Contains(names, "") {
				return errors.New("land takes the names of agents")
			}
			return nil
		},
	}
	var o supervisor.LandOptions
	asJSON := command.JSONFlag(cmd)
	f := cmd.Flags()
	f.StringVar(&o.Onto, "onto", "", "land on this `branch` (default: the one that the agent started from)")
	f.BoolVar(&o.Squash, "squash", false, "make one ordinary commit, and not a merge commit")
	f.StringVarP(&o.Message, "message", "m", "", "use this `text` as the commit's message")
	f.StringVar(&o.Check, "check", "", "run this shell `command`, and not the check that the agent was started with")
	f.BoolVar(&o.HandBack, "hand-back", false, "send a conflict or a failed check to the agent as its next prompt")
	f.BoolVar(&o.Accept, "accept", false, "agree to work that rewrites its own check, or brings commits of others along")
	for _, name := range []string{"onto", "message", "check"} {
		command.MarkFlag(cmd, name, command.NotEmpty)
	}
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, names []string) error {
		if err := landing.CheckOptions(o); err != nil {
			return exit.WithCode(err, exit.CodeUsage)
		}
		return landEach(ctx, c, names, o, *asJSON)
	})
	return cmd
}

func landEach(ctx context.Context, c *supervisor.Client, names []string, o supervisor.LandOptions, asJSON bool) error {
	var results []supervisor.Landing
	code := 0
	for i, name := range names {
		if slices.Contains(names[:i], name) || i > 0 && ctx.Err() != nil {
			continue
		}
		if !asJSON && term.IsTerminal(int(os.Stderr.Fd())) {
			render.Say("merging and checking %s…", scrub.Line(name, 100))
		}
		result, err := c.Land(ctx, name, o)
		if err != nil {
			result = landing.Failure(supervisor.Landing{Name: name}, err)
		}
		if !asJSON {
			printLanding(result)
		}
		results = append(results, result)
		code = cmp.Or(code, result.Outcome.ExitCode())
	}
	if asJSON {
		if err := render.JSON(results); err != nil {
			return err
		}
	}
	if code == 0 {
		return ctx.Err()
	}
	return exit.Error{Code: code}
}

func printLanding(l supervisor.Landing) {
	branch := scrub.Line(l.Branch, 200)
	switch l.Outcome {
	case run.LandingDone:
		checked := "no check"
		if l.Check != nil {
			checked = scrub.Line(l.Check.Command, 100) + " passed"
		}
		fmt.Printf("landed %s on %s as %.12s (%s)\n", l.Name, branch, l.Commit, checked)
	case run.LandingAlready:
		fmt.Printf("%s is already on %s, as of %.12s\n", l.Name, branch, l.Commit)
	case run.LandingEmpty:
		fmt.Printf("%s changes nothing on %s\n", l.Name, branch)
	default:
		failure := exit.Error{Err: hint.With(errors.New(l.Error), "%s", l.Hint)}
		if l.Outcome == run.LandingCheckFailed {
			failure.Quoted = scrub.LastLines(l.Check.Output, landedOutputLines)
		}
		failure.Report(os.Stderr)
	}
	for _, note := range l.Notes {
		render.Say("%s: %s", l.Name, scrub.Line(note, 2000))
	}
}
