// Package cli is the belay command. Each command parses, calls and prints.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/daemon/remote"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/supervisor"
)

// The exit codes. run.Judgement has more, for `belay run` and `belay up --wait`.
const (
	exitFailure = run.ExitFailure
	exitUsage   = 2
	exitTimeout = run.ExitTimeout
	exitRefused = run.ExitRefused
)

// failure is an error with an exit code, and lines of an agent's to quote. With no error it is silent.
type failure struct {
	error
	code   int
	quoted []string
}

func (f failure) Unwrap() error { return f.error }

func usage(format string, args ...any) error {
	return failure{error: fmt.Errorf(format, args...), code: exitUsage}
}

// Main runs a command line, from the program's name on, and returns its exit code.
func Main(argv []string) int {
	args := argv[1:]
	if filepath.Base(argv[0]) == statedir.Alias {
		return participate(statedir.Alias, args)
	}
	told := len(args) == 1 && args[0] == remote.ToldCommand
	if told {
		var err error
		if args, err = remote.Told(); err != nil {
			failure{error: err}.report(os.Stderr)
			return exitFailure
		}
	}
	root := newRoot(args, told)
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	// What a command's own code returns is always a failure, so the rest is cobra's.
	f, ok := errors.AsType[failure](err)
	if !ok {
		f = failure{error: explainMistyped(cmd, err), code: exitUsage}
	}
	if f.code == exitUsage && f.error != nil && hint.Of(f) == "" {
		f.error = hint.With(f.error, "see %s --help", cmd.CommandPath())
	}
	if advice, raw := strings.CutSuffix(hint.Of(f.error), harness.RawAdvice); raw && cmd.Flags().Lookup("raw") == nil {
		f.error = hint.With(f.error, "%s", advice)
	}
	f.report(os.Stderr)
	return f.code
}

func newRoot(args []string, told bool) *cobra.Command {
	root := &cobra.Command{
		Use:   "belay",
		Short: "Run AI agents in terminal panes, each in a sandbox and each on a rope",
		Long: "belay runs AI agents in terminal panes, each in a sandbox. However an agent, its pane\n" +
			"or belay itself dies, the agent's processes die together and its hub session ends.\n\n" +
			"State is kept in $BELAY_STATE, by default $XDG_STATE_HOME/belay or ~/.local/state/belay.",
		SilenceErrors: true, SilenceUsage: true, DisableSuggestions: true,
	}
	// Each agent has one of each of these, and they need none of the rest.
	if len(args) > 0 && (args[0] == api.KeeperCommand || args[0] == confine.InitCommand) {
		root.AddCommand(internalCommands()...)
		return root
	}
	addCommands(root)
	refuseEmptyNames(root)
	refusePlantedLinks(root)
	addHosts(root, args, told)
	root.AddCommand(internalCommands()...)
	addHabits(root)
	return root
}

func (f failure) report(w io.Writer) {
	if f.error == nil {
		return
	}
	fmt.Fprintln(w, "belay:", scrub.Line(strings.ReplaceAll(f.Error(), "\n", " "), 2000))
	for _, line := range f.quoted {
		fmt.Fprintln(w, "  |", scrub.Text(line))
	}
	if advice := hint.Of(f.error); advice != "" {
		fmt.Fprintln(w, "hint:", scrub.Line(advice, 2000))
	}
}

// act adapts a command's body, giving its errors an exit code if they have none.
func act(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := body(cmd.Context(), args)
		if _, ok := errors.AsType[failure](err); err != nil && !ok {
			return failure{error: err, code: exitFailure}
		}
		return err
	}
}

// withClient is act for a body that talks to the supervisor.
func withClient(body func(ctx context.Context, c *supervisor.Client, args []string) error) func(*cobra.Command, []string) error {
	return act(func(ctx context.Context, args []string) error {
		c, err := newClient(hostsOf(ctx)[0], false)
		if err != nil {
			return err
		}
		defer c.Close()
		return body(ctx, c, args)
	})
}

// say writes a message for a person, where it does not mix with data.
func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, scrub.Text(fmt.Sprintf(format, args...)))
}
