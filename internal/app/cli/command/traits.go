package command

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A Trait is a cobra annotation on a command or a flag. It tells the root command how to treat it.
type Trait string

// How a command takes --host. With none of these traits, the whole command runs on that host.
const (
	// RemoteClient commands run here and call the host's supervisor, so they survive a dropped connection.
	RemoteClient Trait = "remote-client"
	// SeveralHosts commands do the same, and accept more than one host.
	SeveralHosts Trait = "several-hosts"
	// Interactive commands always read standard input. Given one host, they run there.
	Interactive Trait = "interactive"
	// TextFromInput commands and their subcommands read standard input when given - or a --stdin flag.
	TextFromInput Trait = "text-from-input"
	// TrailingCommand means that the arguments after -- belong to another program.
	TrailingCommand Trait = "trailing-command"
)

// How arguments and flags are checked before a command runs.
const (
	// PathArgument means that the first argument is a path, which must not lead through a link that an agent made.
	PathArgument Trait = "path-argument"
	// ChecksOwnPath exempts a path argument or a path flag from that check. The code that opens the path checks it.
	ChecksOwnPath Trait = "checks-own-path"
	// FolderArgument means that the first argument is a folder, and must not be empty.
	FolderArgument Trait = "folder-argument"
	// OptionalNames means that agents' names may be left out of the arguments, but must not be empty.
	OptionalNames Trait = "optional-names"
	// NotEmpty marks a flag that may be left out, but must not be empty.
	NotEmpty Trait = "not-empty"
)

// Foreground marks a command that waits for its agents and exits with their code, or a flag that makes it do so.
// Such a command exits with 125 when it refuses to start.
const Foreground Trait = "foreground"

// Traits returns the value for a command's Annotations.
func Traits(traits ...Trait) map[string]string {
	annotations := map[string]string{}
	for _, trait := range traits {
		annotations[string(trait)] = "true"
	}
	return annotations
}

// Has reports whether cmd has a trait.
func Has(cmd *cobra.Command, trait Trait) bool { return cmd.Annotations[string(trait)] != "" }

// Inherits reports whether cmd or a command above it has a trait.
func Inherits(cmd *cobra.Command, trait Trait) bool {
	return Has(cmd, trait) || cmd.HasParent() && Inherits(cmd.Parent(), trait)
}

// MarkFlag gives a trait to a flag that cmd already has.
func MarkFlag(cmd *cobra.Command, name string, trait Trait) {
	cobra.CheckErr(cmd.Flags().SetAnnotation(name, string(trait), []string{"true"}))
}

// FlagHas reports whether a flag has a trait.
func FlagHas(flag *pflag.Flag, trait Trait) bool { return flag.Annotations[string(trait)] != nil }
