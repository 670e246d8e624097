package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// nameFlags choose an agent or a room, and mean another when they are left out.
var nameFlags = []string{"agent", "to", "room"}

// refuseEmptyNames has cmd and its members refuse an empty name wherever a name may be left out.
// An unset shell variable would otherwise make them act on every agent, or on the wrong one.
func refuseEmptyNames(cmd *cobra.Command) {
	for _, member := range cmd.Commands() {
		refuseEmptyNames(member)
	}
	body := cmd.RunE
	if body == nil {
		return
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkNotEmpty(cmd, args); err != nil {
			return err
		}
		return body(cmd, args)
	}
}

func checkNotEmpty(cmd *cobra.Command, args []string) error {
	if strings.Contains(cmd.Use, " DIR ") && len(args) > 0 && args[0] == "" {
		return usage("a folder's name cannot be empty")
	}
	if strings.Contains(cmd.Use, "[NAME") && slices.Contains(args, "") {
		return usage("an agent's name cannot be empty")
	}
	for _, name := range nameFlags {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			return usage("--%s cannot be empty", name)
		}
	}
	return nil
}
