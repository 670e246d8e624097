package agentcmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/supervisor"
)

// Wake returns the command `belay wake`.
func Wake() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wake NAME",
		Short: "Say whether an agent needs attention, as an SCP wake state",
		Long: "Say whether someone should look at an agent. The answer is a wake state of the Sentinel\n" +
			"Coordination Protocol (SCP).",
		Example: "  belay wake dev --json --write-scope src\n" +
			"  belay wake dev --follow --flag-dir .odin/monitor/wake",
		ValidArgsFunction: command.CompleteAgent,
		Args:              command.OneName,
	}
	var watch supervisor.Watch
	var interval time.Duration
	target := command.TargetFlag(cmd)
	asJSON := command.JSONFlag(cmd)
	follow := cmd.Flags().Bool("follow", false, "keep checking, and print a line for each check")
	flagDir := cmd.Flags().String("flag-dir", "",
		"also keep NAME.flag, NAME.reason and NAME.state.json in this `directory`")
	cmd.Flags().StringArrayVar(&watch.Scope, "write-scope", nil,
		"a `path` that the agent may change, absolute or from the repository's top; '' for none")
	command.DurationFlag(cmd, &interval, "interval", 15*time.Second, "the time between checks")
	command.DurationFlag(cmd, &watch.Audit, "mandatory-audit", supervisor.DefaultAudit,
		"ask for attention at least this often")
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		if interval <= 0 {
			return exit.Usagef("--interval must be above zero")
		}
		watch.Scoped = len(watch.Scope) > 0
		watch.Scope = slices.DeleteFunc(watch.Scope, func(path string) bool { return path == "" })
		ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		for last := (*supervisor.WakeState)(nil); ; {
			s, err := c.Wake(ctx, target(args[0]), watch, last)
			if err != nil && last == nil {
				return err
			}
			if err != nil {
				// A flag that says "no attention needed" must not remain once nothing watches the agent.
				left := last.Unwatched(time.Now(), err)
				if ctx.Err() != nil {
					err = nil
				}
				return errors.Join(writeFlags(*flagDir, args[0], left), err)
			}
			if err := errors.Join(writeFlags(*flagDir, args[0], s), printWake(s, *asJSON, *follow)); err != nil || !*follow {
				return err
			}
			select {
			case <-ctx.Done():
			case <-time.After(interval):
			}
			last = &s
		}
	})
	return cmd
}

func reasons(s supervisor.WakeState, between string) string {
	lines := make([]string, len(s.Reasons))
	for i, reason := range s.Reasons {
		lines[i] = scrub.Line(strings.ReplaceAll(reason, "\n", " "), 4200)
	}
	return strings.Join(lines, between)
}

func printWake(s supervisor.WakeState, asJSON, oneLine bool) error {
	switch {
	case asJSON && oneLine:
		return render.JSONLine(s)
	case asJSON:
		return render.JSON(s)
	}
	_, err := fmt.Printf("%s wake=%d %s\n", s.State, s.Wake, reasons(s, "; "))
	return err
}

// writeFlags writes the flag file last, so that a reader who sees it also finds the reason.
func writeFlags(dir, name string, s supervisor.WakeState) error {
	if dir == "" {
		return nil
	}
	dir, err := trust.Default().Resolve(dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// The agent is live, and may swap the folder for a link. So the files go through the folder as it was opened.
	folder, err := nolink.OpenDir(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	path := fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), name)
	return errors.Join(atomicfile.WriteJSON(path+".state.json", s),
		atomicfile.Write(path+".reason", []byte(reasons(s, "\n"))), atomicfile.Write(path+".flag", fmt.Append(nil, s.Wake)))
}
