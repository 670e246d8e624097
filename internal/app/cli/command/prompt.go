package command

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
	p := &promptFlags{cmd: cmd}
	f := cmd.Flags()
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
	input, err := ReadText(os.Stdin)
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

func readPromptFile(path string) (string, error) {
	file := os.Stdin
	name := "standard input"
	if path != "-" {
		opened, err := trust.Default().OpenFile(path, os.O_RDONLY, 0)
		if err != nil {
			return "", fmt.Errorf("%s: %w", path, err)
		}
		defer opened.Close()
		file, name = opened, path
	}
	text, err := ReadText(file)
	if err == nil && text == "" {
		err = errors.New(name + " is empty")
	}
	return text, err
}

// ReadText reads a text, without the byte order mark and the last line ending that an editor adds.
// It reads only a little past the limit for a prompt, which the caller then enforces.
func ReadText(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, harness.MaxPrompt+8))
	text := strings.TrimPrefix(string(data), "\ufeff")
	return strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r"), err
}
