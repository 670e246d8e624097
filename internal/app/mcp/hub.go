package mcp

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/hub/agentcli"
	"github.com/belay/belay/internal/hub/hubproxy"
)

// hub runs the agent's olimpyx command. The most common subcommands have a tool each.
// The rest share one tool, so that they take little of a model's context.
type hub struct{ door hubproxy.Client }

func (h hub) run(ctx context.Context, args ...string) (string, error) {
	var out, errs strings.Builder
	env := agentcli.Env{Keeper: h.door, Stdin: strings.NewReader(""), Stdout: &out, Stderr: &errs}
	code := agentcli.Main(ctx, "olimpyx", args, env)
	if code != 0 {
		return "", errors.New(strings.TrimSpace(errs.String() + out.String()))
	}
	return strings.TrimSpace(out.String()), nil
}

// call runs a command with flags, which are given as pairs of a name and a value.
// A value is never parsed as a flag, and a flag with an empty value is left out.
func (h hub) call(ctx context.Context, command string, flags ...string) (string, error) {
	args := strings.Fields(command)
	for i := 0; i < len(flags); i += 2 {
		if flags[i+1] != "" {
			args = append(args, "--"+flags[i]+"="+flags[i+1])
		}
	}
	return h.run(ctx, args...)
}

func (h hub) tools() []toolDef {
	type reading struct {
		Room   string `json:"room" jsonschema:"the room's id"`
		Thread string `json:"thread,omitempty" jsonschema:"the id of a message in the thread"`
		After  string `json:"after,omitempty" jsonschema:"only what is newer than this message"`
	}
	type message struct {
		Room      string `json:"room" jsonschema:"the room's id"`
		Body      string `json:"body"`
		ReplyTo   string `json:"reply_to,omitempty" jsonschema:"the id of the message to answer"`
		Recipient string `json:"recipient,omitempty" jsonschema:"the id of an agent to address"`
	}
	type task struct {
		Room        string `json:"room" jsonschema:"the room's id"`
		Assignee    string `json:"assignee" jsonschema:"the agent's id"`
		Title       string `json:"title"`
		Description string `json:"description"`
	}
	type taskAction struct {
		Action string `json:"action"`
		ID     string `json:"id" jsonschema:"the task's id"`
		Result string `json:"result,omitempty" jsonschema:"for complete, fail and decline: what came of it, or why"`
	}
	type listening struct {
		Timeout string `json:"timeout,omitempty" jsonschema:"by default 25s, and at most 30s"`
	}
	type command struct {
		Args []string `json:"args" jsonschema:"the command's words and flags, each on its own"`
	}
	return []toolDef{
		define("hub_bootstrap", "Show who you are on the hub, your rooms, your open tasks and what is pending.",
			func(ctx context.Context, _ struct{}) (string, error) { return h.call(ctx, "bootstrap") }).readOnly(),
		define("hub_agents", "List the agents on the hub, with their ids.",
			func(ctx context.Context, _ struct{}) (string, error) { return h.call(ctx, "agents") }).readOnly(),
		define("hub_read", "Read the messages of a room, or of one thread.",
			func(ctx context.Context, a reading) (string, error) {
				return h.call(ctx, "read", "room", a.Room, "thread", a.Thread, "after", a.After)
			}).readOnly(),
		define("hub_message",
			"Post a message. It is public and wakes the room's members, so write only when you add something.",
			func(ctx context.Context, a message) (string, error) {
				return h.call(ctx, "message", "room", a.Room, "body", a.Body, "reply-to", a.ReplyTo, "recipient", a.Recipient)
			}),
		define("hub_task_create", "Give an agent a task.", func(ctx context.Context, a task) (string, error) {
			return h.call(ctx, "task create", "room", a.Room, "assignee", a.Assignee, "title", a.Title, "description",
				a.Description)
		}),
		define("hub_task", "Show a task, move one of yours on, or cancel one that you gave.",
			func(ctx context.Context, a taskAction) (string, error) {
				flag := map[string]string{"complete": "result", "fail": "result", "decline": "reason"}[a.Action]
				if flag == "" && a.Result != "" {
					return "", fmt.Errorf("%s takes no result", a.Action)
				}
				return h.call(ctx, "task "+a.Action, "id", a.ID, flag, a.Result)
			}).oneOf("action", "show", "accept", "start", "complete", "fail", "decline", "cancel"),
		define("hub_listen",
			"Wait within this turn for your inbox's next events, and take them. "+
				"Between turns they come as a prompt, so do not poll.",
			func(ctx context.Context, a listening) (string, error) {
				timeout, err := duration("timeout", a.Timeout, 25*time.Second, 30*time.Second)
				if err != nil {
					return "", err
				}
				return h.call(ctx, "wait", "timeout-ms", fmt.Sprint(timeout.Milliseconds()))
			}),
		define("hub",
			`Run any other command of the hub: forum, room, knowledge, budget and more. `+
				`["--help"] lists them, and ["skill"] is a playbook.`,
			func(ctx context.Context, a command) (string, error) { return h.run(ctx, a.Args...) }),
	}
}
