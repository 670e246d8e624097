package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/store/trust"
)

// promptFlags are the ways to give run and spawn a prompt.
type promptFlags struct {
	cmd   *cobra.Command
	text  string
	file  string
	stdin bool
}

func addPromptFlags(cmd *cobra.Command) *promptFlags {
	p, f := &promptFlags{cmd: cmd}, cmd.Flags()
	f.StringVar(&p.text, "prompt", "", "deliver this `text` once the agent can take it")
	f.StringVar(&p.file, "prompt-file", "", "take the prompt from a `file`, or with - from standard input")
	f.BoolVar(&p.stdin, "stdin", false, "append standard input to the prompt")
	cmd.MarkFlagsMutuallyExclusive("prompt", "prompt-file")
	return p
}

// read returns the text of --prompt or --prompt-file, or "" if neither was given.
func (p *promptFlags) read() (string, error) {
	switch {
	case p.cmd.Flags().Changed("prompt") && p.text == "":
		return "", hint.With(errors.New("the prompt is empty"), "give --prompt a text, or leave it out")
	case !p.cmd.Flags().Changed("prompt-file"):
		return p.text, nil
	}
	text, err := readPromptFile(p.file)
	if err != nil {
		return "", hint.With(fmt.Errorf("cannot read the prompt: %w", err), "name a text file with --prompt-file")
	}
	return text, nil
}

// withInput appends standard input to a prompt, after an empty line, if --stdin was given.
func (p *promptFlags) withInput(prompt string) (string, error) {
	if !p.stdin {
		return prompt, nil
	}
	input, err := readPrompt(os.Stdin)
	switch {
	case err != nil:
		return "", fmt.Errorf("cannot read standard input: %w", err)
	case prompt == "" && input == "":
		return "", errors.New("the prompt is empty: standard input holds nothing")
	case prompt == "" || input == "":
		return prompt + input, nil
	}
	return prompt + "\n\n" + input, nil
}

// warnOfInput says so, and returns true, if standard input holds data that the agent will not get.
// It reads nothing and never waits: the input may be that of a loop around belay, or a pipe that stays open.
func warnOfInput() bool {
	if !inputWaiting(os.Stdin) {
		return false
	}
	say("belay: standard input is not passed to the agent; to append it to the prompt, add --stdin")
	return true
}

func readPromptFile(path string) (string, error) {
	file, name := os.Stdin, "standard input"
	if path != "-" {
		opened, err := trust.Default().OpenFile(path, os.O_RDONLY, 0)
		if err != nil {
			return "", fmt.Errorf("%s: %w", path, err)
		}
		defer opened.Close()
		file, name = opened, path
	}
	text, err := readPrompt(file)
	if err == nil && text == "" {
		err = errors.New(name + " is empty")
	}
	return text, err
}

// readPrompt drops what an editor adds: a byte order mark and the last line
// ending. It reads only a little past the limit, which the caller then enforces.
func readPrompt(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, harness.MaxPrompt+8))
	text := strings.TrimPrefix(string(data), "\ufeff")
	return strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r"), err
}
