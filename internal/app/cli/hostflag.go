package cli

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/daemon/remote"
)

// routeToHosts makes cmd obey --host, whose values are in given. commandLine is what another host would run.
func routeToHosts(cmd *cobra.Command, given *[]string, commandLine []string) {
	runHere := cmd.RunE
	if runHere == nil || cmd.DisableFlagParsing {
		return
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		hosts, err := chosenHosts(*given)
		if err != nil {
			return err
		}
		if len(hosts) > 1 && !command.Has(cmd, command.SeveralHosts) {
			name := strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")
			err := fmt.Errorf("%s acts on one host, and was given %s", name, strings.Join(hosts, ", "))
			return exit.WithCode(hint.With(err, "name one with --host"), exit.CodeUsage)
		}
		if len(hosts) == 1 && hosts[0] != remote.Local {
			host, err := hostToRunOn(cmd, args, hosts[0])
			if err != nil {
				return err
			} else if host != remote.Local {
				return runOnHost(host, cmd, commandLine)
			}
		}
		command.SetHosts(cmd, hosts)
		return runHere(cmd, args)
	}
}

// runsOnHost reports whether a command that is given one other host runs there as a whole.
func runsOnHost(cmd *cobra.Command) bool {
	canRunHere := command.Has(cmd, command.RemoteClient) || command.Has(cmd, command.SeveralHosts)
	return !canRunHere || command.Has(cmd, command.Interactive)
}

func chosenHosts(given []string) ([]string, error) {
	if len(given) > 0 {
		return remote.Names(given...)
	}
	if list := strings.TrimSpace(os.Getenv(remote.Variable)); list != "" {
		return remote.Names(list)
	}
	return []string{remote.Local}, nil
}

// readsInput reports whether a parsed command will read standard input.
func readsInput(cmd *cobra.Command) bool {
	if command.Has(cmd, command.Interactive) {
		return true
	}
	if !command.Inherits(cmd, command.TextFromInput) {
		return false
	}
	ownArgs := cmd.Flags().Args()
	if dash := cmd.ArgsLenAtDash(); dash >= 0 && command.Has(cmd, command.TrailingCommand) {
		ownArgs = ownArgs[:dash]
	}
	asksForInput := func(flag *pflag.Flag) bool {
		return flag.Value.String() == "-" || strings.HasSuffix(flag.Name, "stdin")
	}
	return slices.Contains(ownArgs, "-") || slices.ContainsFunc(givenFlags(cmd), asksForInput)
}

func runOnHost(host string, cmd *cobra.Command, commandLine []string) error {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	request := remote.Command{Args: commandLine, Stdout: os.Stdout, Stderr: os.Stderr, Signals: signals}
	// Unlike ssh, do not consume input that the command has no use for. It may belong to a shell loop.
	if readsInput(cmd) {
		request.Stdin = os.Stdin
	}
	request.Pass, _ = cmd.Flags().GetStringArray("env")
	code, err := remote.Run(cmd.Context(), remote.For(host, false), request)
	foreground := command.Has(cmd, command.Foreground)
	switch {
	case foreground && code != 0:
		err = nil // the agent itself may have exited with this code
	case foreground && err != nil:
		code = exit.CodeRefused
	case err != nil:
		code = max(code, exit.CodeFailure)
	}
	if code == 0 {
		return nil
	}
	return exit.Error{Err: err, Code: code}
}
