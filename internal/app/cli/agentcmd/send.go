package agentcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/app/launch"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/keys"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/supervisor"
)

// Send returns the command `belay send`.
func Send() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send NAME (TEXT | --stdin)",
		Short: "Send a prompt to an agent, and confirm that it arrived",
		Long: "Wait until the agent is idle and its input box is empty, paste the text, press Enter, and\n" +
			"confirm that the agent took it. The exit code is 0 only if the verdict is acknowledged or\n" +
			"submitted (or sent, on the plain terminal back end).\n\n" +
			"An agent that has ended in a clone is started again, goes on with its conversation, and ends after\n" +
			"the turn and its check. The verdict queued, also with exit code 0, means that it waits for a slot.\n\n" +
			"With --wait, wait for the turn and print its answer, or with --json its result. The exit code is\n" +
			"then that of belay run, and a --timeout that you give covers the whole wait.",
		Example: "  belay send dev 'Fix the failing test'\n  belay send dev --wait 'What does this package do?'\n" +
			"  belay send dev --stdin --id task-12 < task.md\n" +
			"  belay send dev -- '--help is broken'",
		Annotations:       command.Traits(command.RemoteClient),
		ValidArgsFunction: command.CompleteAgent,
		Args:              cobra.RangeArgs(1, 2),
	}
	var p supervisor.Prompt
	target := command.TargetFlag(cmd)
	asJSON := command.JSONFlag(cmd)
	wait := cmd.Flags().Bool("wait", false, "wait for the turn to finish, and print the answer")
	stdin := cmd.Flags().Bool("stdin", false, "read the text from standard input")
	cmd.Flags().StringVar(&p.ID, "id", "",
		"a key for this prompt; a repeat with the same key types nothing and prints the first verdict")
	cmd.Flags().BoolVar(&p.Raw, "raw", false,
		"allow control characters, and a leading ! or / that the agent CLI would run")
	command.DurationFlag(cmd, &p.Timeout, "timeout", supervisor.DefaultSendTimeout,
		"how long to wait for the agent to be ready")
	// Otherwise `belay send dev --help` would exit 0 with nothing sent.
	cmd.Flags().BoolP("help", "h", false, "help for send")
	cmd.Flags().Lookup("help").Value = helpUnlessNamed{cmd.Flags().Lookup("help").Value, cmd}
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) (err error) {
		p.Target = target(args[0])
		switch {
		case *stdin == (len(args) == 2):
			return exit.Usagef("send takes the text as one argument, or with --stdin")
		case *stdin:
			p.Text, err = command.ReadText(os.Stdin)
			if err != nil {
				return fmt.Errorf("cannot read the prompt: %w", err)
			}
		default:
			p.Text = args[1]
		}
		began := time.Now()
		result, err := c.Send(ctx, p)
		if err != nil {
			return err
		}
		if result.Note != "" {
			render.Say("belay: %s", result.Note)
		}
		if result.Verdict == run.Queued {
			if queue, err := c.SetQueue(ctx, supervisor.QueueSettings{}); err == nil && queue.Paused != "" {
				render.SayQueue(queue)
			}
		}
		accepted := result.Verdict.OK() || result.Verdict == run.Queued
		if *wait && accepted {
			if cmd.Flags().Changed("timeout") && p.Timeout > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithDeadline(ctx, began.Add(p.Timeout))
				defer cancel()
			}
			return printReply(ctx, c, p.Name, result, resultFlags{json: *asJSON})
		}
		if *asJSON {
			err = render.JSON(result)
		} else if accepted {
			fmt.Println(result.Verdict)
		}
		if !accepted {
			return exit.OfPrompt(p.Name, result)
		}
		return err
	})
	return cmd
}

// printReply waits for the turn of a prompt that went in, and prints its answer or its result.
func printReply(
	ctx context.Context, c *supervisor.Client, name string, sent supervisor.Result, form resultFlags,
) error {
	if sent.Verdict == run.Queued {
		render.Say("belay: %s", sent.Reason)
	}
	r, st, err := launch.AwaitReply(ctx, c, name, sent)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("timed out waiting for %s, which has the prompt and goes on with it", name)
		if sent.Verdict == run.Queued { // it may still be waiting for its slot
			err = fmt.Errorf("timed out waiting for %s, whose prompt was queued and is not withdrawn", name)
		}
		err = hint.With(err, "wait again with belay wait %s, and then see belay result %[1]s", name)
		return exit.Error{Err: err, Code: exit.CodeTimeout}
	}
	if err != nil {
		return err
	}
	markRead(ctx, c, r)
	if r.Turn == 0 {
		render.Say("belay: %s was started by an earlier belay, which keeps no answers; restart it to get them", name)
	}
	return cmp.Or(form.print(r), turnError(r, st))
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

// Keys returns the command `belay keys`.
func Keys() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keys NAME KEY...",
		Short: "Press keys in an agent's pane, for example to answer a dialog",
		Long: "Press keys, whatever the agent is doing. A key is one character, C-x, M-x, or one of Enter, Escape,\n" +
			"Tab, BTab, Space, Backspace, Delete, Up, Down, Left, Right, Home, End, PageUp and PageDown.",
		Example:           "  belay keys dev Down Enter\n  belay keys dev C-c",
		ValidArgsFunction: command.CompleteAgent,
		Args:              cobra.MinimumNArgs(2),
	}
	target := command.TargetFlag(cmd)
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		for _, key := range args[1:] {
			if _, err := keys.Encode(key, false); err != nil {
				return exit.Error{Err: err, Code: exit.CodeUsage}
			}
		}
		return c.Keys(ctx, target(args[0]), args[1:]...)
	})
	return cmd
}
