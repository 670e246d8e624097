package command

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/supervisor"
)

// addCloneFlags adds the flags for an agent's private clone.
func addCloneFlags(cmd *cobra.Command, s *supervisor.Spec) {
	f := cmd.Flags()
	f.BoolVar(&s.Clone, "clone", false, "give the agent a private clone; its work comes back as the branch belay/NAME")
	f.Func("base", "start the clone from this `revision` (default: the head of the current branch)",
		func(revision string) error {
			if strings.TrimSpace(revision) == "" {
				return errors.New("the revision is empty")
			}
			s.Base = revision
			return nil
		})
	f.StringArrayVar(&s.Copy, "copy", nil, "copy this untracked `path` or glob, such as .env, into the clone")
	f.Func("setup", "run this shell `command` once in the new clone, in a sandbox, before the agent starts",
		func(command string) error {
			switch {
			case strings.TrimSpace(command) == "":
				return errors.New("the command is empty")
			case s.Setup != "":
				return errors.New("there can be only one, so join the commands with &&")
			}
			s.Setup = command
			return nil
		})
}
