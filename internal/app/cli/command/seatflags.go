package command

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/model/spec"
)

// addSeatFlags adds the parts of an agent's seat that bear on landing.
func addSeatFlags(cmd *cobra.Command, seat *spec.Seat) {
	f := cmd.Flags()
	f.BoolVar(&seat.MayQAAccept, "may-qa-accept", false,
		"let the agent accept or reject the work of others, with belay qa")
	f.StringArrayVar(&seat.WriteScope, "write-scope", nil,
		"a `path` or glob that the agent is meant to change; repeat it for several (default: all that it may write)")
}

func checkSeatFlags(seat spec.Seat) error {
	for _, path := range seat.WriteScope {
		if _, err := filepath.Match(path, ""); err != nil || !filepath.IsLocal(path) {
			return exit.Usagef("--write-scope takes a path or a glob inside the agent's directory, not %.100q", path)
		}
	}
	return nil
}
