package hubcmd

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/hub/owner"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/internal/model/run"
)

func ownerTaskCommand() *cobra.Command {
	cmd := command.Group("task", "Give agents tasks, and follow or cancel them")
	cmd.AddCommand(ownerTaskCreateCommand(), ownerTaskListCommand(), ownerTaskShowCommand(), ownerTaskWaitCommand(),
		ownerTaskCancelCommand())
	return cmd
}

func ownerTaskListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List a room's last 100 tasks, newest first",
		Example: "  belay owner task list",
		Args:    cobra.NoArgs,
	}
	room := roomFlag(cmd)
	return onHub(cmd, func(ctx context.Context, c *owner.Client, _ []string) ([]olimpyx.Task, error) {
		return c.Tasks(ctx, *room)
	}, showTasks)
}

func ownerTaskShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show ID",
		Short:   "Show a task, with its result",
		Example: "  belay owner task show tsk_1",
		Args:    cobra.ExactArgs(1),
	}
	return onHub(cmd, func(ctx context.Context, c *owner.Client, args []string) (olimpyx.Task, error) {
		return c.Task(ctx, args[0])
	}, showTask)
}

func ownerTaskWaitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait ID",
		Short: "Wait until a task has ended, and show it with its result",
		Long: "Wait until a task has ended, and show it with its result. The exit code is 0 if it was completed,\n" +
			"1 if it failed, 123 if it was cancelled or declined, and 124 on a timeout.",
		Example: "  belay owner task wait tsk_1 --timeout 20m\n" +
			"  belay owner task wait \"$(belay owner task create dev 'Fix the test')\" --json | jq -r .result",
		Args: cobra.ExactArgs(1),
	}
	var timeout time.Duration
	command.DurationFlag(cmd, &timeout, "timeout", 0, "give up after this long; the task stays as it is")
	var task olimpyx.Task
	onHub(cmd, func(ctx context.Context, c *owner.Client, args []string) (_ olimpyx.Task, err error) {
		if timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, timeout)
			defer cancel()
		}
		task, err = c.AwaitTask(ctx, args[0])
		if err != nil && ctx.Err() != nil {
			err = fmt.Errorf("timed out after %v: %s is %s", timeout, args[0], cmp.Or(task.Status, "in an unknown state"))
			err = exit.WithCode(err, exit.CodeTimeout)
		}
		return task, err
	}, showTask)
	awaitAndShow := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return cmp.Or(awaitAndShow(cmd, args), taskError(task))
	}
	return cmd
}

// taskError returns the error for a task that has ended badly.
func taskError(t olimpyx.Task) error {
	switch t.Status {
	case "failed":
		return exit.WithCode(fmt.Errorf("%s has failed", t.TaskID), exit.CodeFailure)
	case "cancelled":
		return exit.WithCode(fmt.Errorf("%s was cancelled", t.TaskID), run.ExitStopSignal)
	}
	return nil
}

func ownerTaskCancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cancel ID",
		Short:   "Cancel a task that you created; its agent is told, and keeps running",
		Example: "  belay owner task cancel tsk_1",
		Args:    cobra.ExactArgs(1),
	}
	return onHub(cmd, func(ctx context.Context, c *owner.Client, args []string) (olimpyx.Task, error) {
		return c.Cancel(ctx, args[0])
	}, func(d *display, t olimpyx.Task) { d.note("%s is %s", t.TaskID, t.Status) })
}

func ownerTaskCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create AGENT TITLE [DESCRIPTION | --stdin]",
		Short: "Give an agent a task, and print its id",
		Example: "  belay owner task create dev-1 'Fix the failing test'\n" +
			"  belay owner task create dev-1 'Audit the index' --stdin < task.md",
		Args: cobra.RangeArgs(2, 3),
	}
	var description string
	room := roomFlag(cmd)
	key := keyFlag(cmd)
	textFlag(cmd, &description, 2, true)
	return onHub(cmd, func(ctx context.Context, c *owner.Client, args []string) (olimpyx.Task, error) {
		task := olimpyx.NewTask{Assignee: args[0], Title: args[1], Description: cmp.Or(description, args[1])}
		return c.Assign(ctx, *room, task, *key)
	}, func(d *display, t olimpyx.Task) { d.row(t.TaskID) })
}

func showTasks(d *display, tasks []olimpyx.Task) {
	d.row("ID", "STATUS", "AGENT", "FROM", "TITLE")
	for _, t := range tasks {
		d.row(t.TaskID, t.Status, d.name(t.Assignee), cmp.Or(t.Creator.Name, t.Creator.ID), t.Title)
	}
}

func showTask(d *display, t olimpyx.Task) {
	showTasks(d, []olimpyx.Task{t})
	d.row("description:")
	d.quote(t.Description)
	if t.Result != nil {
		d.row("result:")
		d.quote(*t.Result)
	}
}
