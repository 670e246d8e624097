package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/model/keys"
	"github.com/belay/belay/supervisor"
)

func sendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "send NAME (TEXT | --stdin)", Short: "Deliver a prompt, and prove that it went in",
		Long: "Wait until the agent is idle with an empty input box, paste the text, press Enter, and prove it.\n" +
			"The exit code is 0 only for the verdicts acknowledged and submitted (on plain: sent).",
		Example: "  belay send dev 'Fix the failing test'\n  belay send dev --stdin --id task-12 < task.md\n  belay send dev -- '--help is broken'",
		Args:    cobra.RangeArgs(1, 2),
	}
	var p supervisor.Prompt
	target, asJSON := targetFlag(cmd), jsonFlag(cmd)
	stdin := cmd.Flags().Bool("stdin", false, "read the text from standard input")
	cmd.Flags().StringVar(&p.ID, "id", "", "a key for this prompt: sending it again types nothing, and gives the first verdict")
	cmd.Flags().BoolVar(&p.Raw, "raw", false, "allow control characters, and a leading ! or / that the harness would run")
	durationFlag(cmd, &p.Timeout, "timeout", supervisor.DefaultSendTimeout, "how long to wait for the agent to be ready")
	// Otherwise `belay send dev --help` would exit 0 with nothing sent.
	cmd.Flags().BoolP("help", "h", false, "help for send")
	cmd.Flags().Lookup("help").Value = helpUnlessNamed{cmd.Flags().Lookup("help").Value, cmd}
	cmd.RunE = withClient(func(ctx context.Context, c *supervisor.Client, args []string) (err error) {
		switch p.Target = target(args[0]); {
		case *stdin == (len(args) == 2):
			return usage("send takes the text as one argument, or with --stdin")
		case *stdin:
			if p.Text, err = readPrompt(os.Stdin); err != nil {
				return fmt.Errorf("cannot read the prompt: %w", err)
			}
		default:
			p.Text = args[1]
		}
		result, err := c.Send(ctx, p)
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(result)
		} else if result.Verdict.OK() {
			fmt.Println(result.Verdict)
		}
		if !result.Verdict.OK() {
			return sendError(p.Name, result)
		}
		return err
	})
	return cmd
}

type flagValue interface {
	String() string
	Set(string) error
	Type() string
}

// helpUnlessNamed refuses --help after an agent's name, where it was probably meant as the text.
type helpUnlessNamed struct {
	flagValue
	cmd *cobra.Command
}

func (h helpUnlessNamed) Set(value string) error {
	if len(h.cmd.Flags().Args()) > 0 {
		return errors.New("put -- before a text that starts with a dash")
	}
	return h.flagValue.Set(value)
}

func keysCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "keys NAME KEY...", Short: "Press keys in an agent's pane, as to answer a dialog",
		Long: "Press keys, whatever the agent is doing. A key is one character, C-x, M-x, or one of Enter, Escape,\n" +
			"Tab, BTab, Space, Backspace, Delete, Up, Down, Left, Right, Home, End, PageUp and PageDown.",
		Example: "  belay keys dev Down Enter\n  belay keys dev C-c", Args: cobra.MinimumNArgs(2),
	}
	target := targetFlag(cmd)
	cmd.RunE = withClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		for _, key := range args[1:] {
			if _, err := keys.Encode(key, false); err != nil {
				return failure{error: err, code: exitUsage}
			}
		}
		return c.Keys(ctx, target(args[0]), args[1:]...)
	})
	return cmd
}
