package command

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/supervisor"
)

// addCheckFlags adds the flags for the check of each turn.
func addCheckFlags(cmd *cobra.Command, s *supervisor.Spec) {
	f := cmd.Flags()
	f.Func("check", "after each turn, run this shell `command` in a fresh sandbox; the turn fails unless it exits with 0",
		func(command string) error {
			switch {
			case strings.TrimSpace(command) == "": // as from a variable that is not set, which must not pass for no check
				return errors.New("the command is empty")
			case s.Check != "":
				return errors.New("there can be only one check, so join the commands with &&")
			}
			s.Check = command
			return nil
		})
	f.Func("attempts", "hand a failed check back to the agent, until it has used this `number` of turns (default: 1)",
		func(text string) (err error) {
			s.Attempts, err = strconv.Atoi(text)
			if err != nil || s.Attempts < 1 {
				return errors.New("give a whole number, from 1")
			}
			return nil
		})
	DurationFlag(cmd, &s.CheckTimeout, "check-timeout", 0, "fail a check that lasts this long (default: 30m)")
}
