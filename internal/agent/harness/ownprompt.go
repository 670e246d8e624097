package harness

import (
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/profile"
)

// An OwnPrompt says whether a command line carries a prompt. It is zero if the harness will wait for a typed
// prompt.
type OwnPrompt struct {
	// Headless is the argument with which the harness takes no typed prompt.
	Headless string
	// Given means that the arguments hold a first prompt.
	Given bool
}

// OwnPrompt examines a command, which starts with the program's name.
func (h *Harness) OwnPrompt(command []string) (own OwnPrompt) {
	known := h.profile.Arguments
	args, _ := unwrap(h.profile.Name, command[0], command[1:])
	if len(args) == 0 || slices.Contains(h.profile.Launch.Bare, args[0]) {
		return own
	}
	flags, words := splitArguments(known, args)
	for _, name := range slices.Concat(flags, words[:min(1, len(words))]) {
		if slices.Contains(known.Headless, name) {
			own.Headless = name
		}
		own.Given = own.Given || slices.Contains(known.Prompt, name)
	}
	// A wrapper script may have words of its own, and those of a shell's -c cannot be told apart.
	endsCommand := len(args) < len(command)-1 && slices.Equal(args, command[len(command)-len(args):])
	direct := path.Base(command[0]) == h.profile.Name || endsCommand && !shell().MatchString(command[0])
	if known.Positional && direct && len(words) > 0 && !slices.Contains(known.Subcommands, words[0]) {
		own.Given = true
	}
	return own
}

// splitArguments returns the names of the flags, and the words that are no flag's value.
func splitArguments(known profile.Arguments, args []string) (flags, words []string) {
	values := 0 // how many more words the last flag takes
	for i, arg := range args {
		name, _, joined := strings.Cut(arg, "=")
		switch {
		case arg == "--":
			return flags, append(words, args[i+1:]...)
		case !strings.HasPrefix(arg, "-") && values > 0:
			values--
		case !strings.HasPrefix(arg, "-"):
			words = append(words, arg)
		case slices.Contains(known.Lists, name):
			flags = append(flags, name)
			values = len(args)
		case joined || slices.Contains(known.Switches, name):
			flags = append(flags, name)
			values = 0
		default:
			flags = append(flags, name)
			values = 1
		}
	}
	return flags, words
}
