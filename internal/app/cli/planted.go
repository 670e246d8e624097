package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/store/trust"
)

// refusePlantedLinks makes every command refuse a path that leads through a link which an agent could have made.
// It knows a path by its placeholder in the help, so a new flag or argument is covered from the start.
func refusePlantedLinks(cmd *cobra.Command) {
	for _, member := range cmd.Commands() {
		refusePlantedLinks(member)
	}
	body := cmd.RunE
	if body == nil {
		return
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		for _, path := range pathsGiven(cmd, args) {
			if err := trust.Default().Check(path); err != nil {
				return failure{error: fmt.Errorf("cannot use %s: %w", path, err), code: refusalCode(cmd)}
			}
		}
		return body(cmd, args)
	}
}

// refusalCode is the exit code with which a command says that it started nothing.
func refusalCode(cmd *cobra.Command) int {
	waits, _ := cmd.Flags().GetBool("wait")
	if cmd.CommandPath() == "belay run" || cmd.CommandPath() == "belay up" && waits {
		return exitRefused
	}
	return exitFailure
}

func pathsGiven(cmd *cobra.Command, args []string) (paths []string) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		placeholder, _ := pflag.UnquoteUsage(flag)
		// A policy may be the name of a preset, so the code that reads it checks it.
		if !slices.Contains([]string{"file", "directory", "key"}, placeholder) || flag.Name == "policy" {
			return
		}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			paths = append(paths, list.GetSlice()...)
		} else {
			paths = append(paths, strings.TrimPrefix(flag.Value.String(), "@"))
		}
	})
	// down must stop a team whatever has become of its file.
	if use := strings.Fields(cmd.Use); len(use) > 1 && len(args) > 0 && cmd.Name() != "down" {
		placeholder := strings.Trim(use[1], "[]")
		if strings.HasSuffix(placeholder, "FILE") || placeholder == "DIR" || strings.HasPrefix(placeholder, "PATH") {
			paths = append(paths, args[0])
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" || path == "-" })
}
