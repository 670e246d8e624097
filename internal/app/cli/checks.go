package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/store/trust"
)

// checkBefore makes cmd run a check before its body.
func checkBefore(cmd *cobra.Command, check command.RunE) {
	body := cmd.RunE
	if body == nil {
		return
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := check(cmd, args); err != nil {
			return err
		}
		return body(cmd, args)
	}
}

// refuseEmptyNames refuses an empty name wherever a name may be left out.
// An unset shell variable would otherwise make a command act on every agent, or on the wrong one.
func refuseEmptyNames(cmd *cobra.Command, args []string) error {
	if command.Has(cmd, command.FolderArgument) && len(args) > 0 && args[0] == "" {
		return exit.Usagef("a folder's name cannot be empty")
	}
	if dash := cmd.ArgsLenAtDash(); dash >= 0 && command.Has(cmd, command.TrailingCommand) {
		args = args[:dash]
	}
	if command.Has(cmd, command.OptionalNames) && slices.Contains(args, "") {
		return exit.Usagef("an agent's name cannot be empty")
	}
	for _, flag := range givenFlags(cmd) {
		if command.FlagHas(flag, command.NotEmpty) && flag.Value.String() == "" {
			return exit.Usagef("--%s cannot be empty", flag.Name)
		}
	}
	return nil
}

// refusePlantedLinks refuses a path that leads through a link which an agent could have made.
func refusePlantedLinks(cmd *cobra.Command, args []string) error {
	for _, path := range givenPaths(cmd, args) {
		if err := trust.Default().Check(path); err != nil {
			return exit.Error{Err: fmt.Errorf("cannot use %s: %w", path, err), Code: refusalCode(cmd)}
		}
	}
	return nil
}

// refusalCode is the exit code with which a command says that it started nothing.
func refusalCode(cmd *cobra.Command) int {
	turnsOnForeground := func(flag *pflag.Flag) bool {
		return command.FlagHas(flag, command.Foreground) && flag.Value.String() == "true"
	}
	if command.Has(cmd, command.Foreground) || slices.ContainsFunc(givenFlags(cmd), turnsOnForeground) {
		return exit.CodeRefused
	}
	return exit.CodeFailure
}

func givenPaths(cmd *cobra.Command, args []string) []string {
	var paths []string
	for _, flag := range givenFlags(cmd) {
		if !isCheckedPath(flag) {
			continue
		}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			paths = append(paths, list.GetSlice()...)
		} else {
			paths = append(paths, strings.TrimPrefix(flag.Value.String(), "@"))
		}
	}
	if command.Has(cmd, command.PathArgument) && len(args) > 0 {
		paths = append(paths, args[0])
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" || path == "-" })
}

// isCheckedPath recognises a path flag by the name that its help gives to its value.
// A new flag is therefore checked unless its author opts out.
func isCheckedPath(flag *pflag.Flag) bool {
	valueName, _ := pflag.UnquoteUsage(flag)
	isPath := slices.Contains([]string{"file", "directory", "key"}, valueName)
	return isPath && !command.FlagHas(flag, command.ChecksOwnPath)
}

// givenFlags returns the flags that are on the command line.
func givenFlags(cmd *cobra.Command) []*pflag.Flag {
	var flags []*pflag.Flag
	cmd.Flags().Visit(func(flag *pflag.Flag) { flags = append(flags, flag) })
	return flags
}
