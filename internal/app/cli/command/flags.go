package command

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/policies"
	"github.com/belay/belay/supervisor"
)

// waivers is a flag that takes CHECK=REASON.
type waivers struct{ into *map[string]string }

func (waivers) Type() string { return "waiver" }

func (waivers) String() string { return "" }

func (w waivers) Set(text string) error {
	name, reason, _ := strings.Cut(text, "=")
	if strings.TrimSpace(reason) == "" {
		return errors.New("a waiver needs a reason: write CHECK=REASON")
	}
	if *w.into == nil {
		*w.into = map[string]string{}
	}
	(*w.into)[name] = reason
	return nil
}

// WaiveFlag adds --waive.
func WaiveFlag(cmd *cobra.Command, into *map[string]string) {
	cmd.Flags().Var(waivers{into}, "waive",
		"continue if the tier or auth check fails, as `CHECK=REASON`; the reason is recorded")
}

// duration is a flag that takes a duration as a policy file spells it, such as 7d.
type duration time.Duration

func (d *duration) Type() string { return "duration" }

func (d *duration) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

func (d *duration) Set(text string) error {
	var parsed policies.Duration
	err := parsed.UnmarshalText([]byte(text))
	*d = duration(parsed.Duration)
	return err
}

// DurationFlag adds a flag that takes a duration, with value as its default.
func DurationFlag(cmd *cobra.Command, into *time.Duration, name string, value time.Duration, help string) {
	*into = value
	cmd.Flags().Var((*duration)(into), name, help)
}

// JSONFlag adds --json.
func JSONFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }

// TargetFlag adds --generation. It returns a function that combines the flag with an agent's name.
func TargetFlag(cmd *cobra.Command) func(name string) supervisor.Target {
	generation := cmd.Flags().Int("generation", 0, "refuse unless this is the agent's current run number")
	return func(name string) supervisor.Target { return supervisor.Target{Name: name, Generation: *generation} }
}

// OneName checks that a command has exactly one argument, an agent's name.
func OneName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes one agent's name", cmd.Name())
	}
	return nil
}

// CompleteFlag makes the shell offer these values for a flag.
func CompleteFlag[T ~string](cmd *cobra.Command, flag string, values ...T) {
	var words []cobra.Completion
	for _, v := range values {
		words = append(words, string(v))
	}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}

// AcceptFlag adds --accept.
func AcceptFlag(cmd *cobra.Command, into *supervisor.Acceptance) {
	cmd.Flags().StringVar((*string)(into), "accept", "",
		"accept edits that grant more access; with an `ID`, accept only the edits with that ID")
	cmd.Flags().Lookup("accept").NoOptDefVal = string(spec.AcceptAny)
}

// GraceFlag adds --grace.
func GraceFlag(cmd *cobra.Command) *time.Duration {
	grace := new(time.Duration)
	DurationFlag(cmd, grace, "grace", lifecycle.DefaultGrace, "how long an agent may take to exit before it is killed")
	return grace
}
