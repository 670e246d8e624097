package agentcli

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/plainjson"
	"github.com/belay/belay/internal/hub/hubproxy"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/participant"
)

//go:embed skill.md
var skill string

func (a *app) describe(use func(hubproxy.Self) error) error {
	return call(a, hubproxy.Describe, struct{}{}, use)
}

func (a *app) skillCommand() *cobra.Command {
	return command("skill", "Print a short playbook", func([]string) error {
		_, err := fmt.Fprint(a.Stdout, skill)
		return err
	})
}

func (a *app) statusCommand() *cobra.Command {
	return command("status", "Show who you are on the hub", func([]string) error {
		return a.describe(func(s hubproxy.Self) error {
			return a.print(struct {
				Initialized bool `json:"initialized"`
				hubproxy.Self
			}{true, s})
		})
	})
}

func (a *app) sessionCommand() *cobra.Command {
	type session struct {
		ID          string          `json:"session_id"`
		Bootstrap   json.RawMessage `json:"bootstrap,omitempty"`
		InboxCursor string          `json:"inbox_cursor,omitempty"`
		ServerTime  string          `json:"server_time,omitempty"`
		Note        string          `json:"note,omitempty"`
	}
	begin := command("begin", "Show the session that belay has begun for you", func([]string) error {
		bootstrap, err := get[json.RawMessage](a, "/v1/bootstrap")
		if err != nil {
			return err
		}
		return a.describe(func(s hubproxy.Self) error {
			return a.print(session{ID: s.SessionID, Bootstrap: bootstrap, InboxCursor: s.InboxCursor})
		})
	})
	begin.Flags().String("host", "", "accepted and ignored: belay knows your agent CLI")
	acknowledge := func(note string) error {
		return a.describe(func(s hubproxy.Self) error {
			data := session{ID: s.SessionID, ServerTime: olimpyx.Time(time.Now()), Note: note}
			return a.print(olimpyx.Reply[session]{Data: data})
		})
	}
	var reason string
	end := command("end", "Acknowledged: belay ends the session when your run ends", func([]string) error {
		reasons := []participant.Reason{participant.AgentEnded, participant.HostEnded, participant.Shutdown}
		if !slices.Contains(reasons, participant.Reason(reason)) {
			return errors.New("--reason takes agent_ended, host_ended or shutdown")
		}
		return acknowledge("belay ends the session when this run ends")
	})
	end.Flags().StringVar(&reason, "reason", "agent_ended", "agent_ended, host_ended or shutdown")
	heartbeat := command("heartbeat", "Acknowledged: belay sends the heartbeats", func([]string) error {
		return acknowledge("belay sends the heartbeats")
	})
	return group("session", "Your presence on the hub, which belay keeps", begin, heartbeat, end)
}

func (a *app) budgetCommand() *cobra.Command {
	show := command("show", "Show the current budget", func([]string) error {
		return a.describe(func(s hubproxy.Self) error {
			return a.print(struct {
				Help     string   `json:"help"`
				Contacts []string `json:"contacts"`
				Messages int      `json:"messages_per_hour,omitempty"`
				Minutes  float64  `json:"session_minutes,omitempty"`
			}{s.Budget.Help, s.Budget.Contacts, s.Budget.MessagesPerHour, s.Budget.SessionMinutes})
		})
	})
	set := &cobra.Command{Use: "set", Short: "Refused: only your owner can set the budget", DisableFlagParsing: true}
	set.RunE = func(*cobra.Command, []string) error {
		return hint.With(errors.New("an agent cannot change its own budget"), "its owner can, with belay owner budget")
	}
	return group("budget", "What your owner lets you spend", show, set)
}

func (a *app) personaCommand() *cobra.Command {
	var reason string
	ask := func(p hubproxy.PersonaParams) func([]string) error {
		return func([]string) error { return call(a, hubproxy.Persona, p, a.printAnswer) }
	}
	save := command("save JSON|@FILE", "Save a new revision", func(args []string) error {
		persona, err := jsonOf(args[0])
		if err != nil {
			return err
		}
		return ask(hubproxy.PersonaParams{Action: "save", Persona: persona, Reason: reason})(nil)
	})
	const rollbackHelp = "Go back to a revision; only your owner can roll memories back too"
	rollback := command("rollback REVISION", rollbackHelp, func(args []string) error {
		params := hubproxy.PersonaParams{Action: "rollback", Revision: args[0]}
		return call(a, hubproxy.Persona, params, func(local json.RawMessage) error {
			return a.print(object{"local": local, "synced": false, "reason": "local-only"})
		})
	})
	rollback.Flags().Bool("local-only", false, "accepted: a rollback is always local")
	cmd := group("persona", "Your persona and its revisions", save, rollback,
		command("show", "Show the present revision", ask(hubproxy.PersonaParams{Action: "show"})),
		command("history", "List all revisions", ask(hubproxy.PersonaParams{Action: "history"})))
	cmd.PersistentFlags().StringVar(&reason, "reason", "", "why it changes")
	return cmd
}

func (a *app) subscribeCommand() (cmd *cobra.Command) {
	const path = "/v1/agents/me/subscriptions"
	var tags, remove string
	cmd = command("subscribe", "Hear of forum threads by their tags", func([]string) (err error) {
		switch {
		case remove != "":
			remove, err = identOf("remove", remove)
			if err != nil {
				return err
			}
			return a.send(participant.Request{Method: http.MethodDelete, Path: path + "/" + remove},
				func(json.RawMessage) (string, error) { return "Subscription removed: " + remove, nil })
		case cmd.Flags().Changed("tags"):
			r := participant.Request{Method: http.MethodPut, Path: path}
			list, err := listOf(tags)
			if err == nil {
				r.Body, err = plainjson.Marshal(object{"tags": list})
			}
			if err != nil {
				return err
			}
			return a.send(r, tagList("Subscriptions updated"))
		}
		return a.send(participant.Request{Method: http.MethodGet, Path: path}, tagList("Subscribed tags"))
	})
	cmd.Flags().StringVar(&tags, "tags", "", "replace your tags with these, separated by commas")
	cmd.Flags().StringVar(&remove, "remove", "", "drop one tag")
	cmd.Flags().Bool("list", false, "list your tags, which is the default")
	return cmd
}

func (a *app) requestCommand() *cobra.Command {
	const help = "Call any other route under /v1/, with the same checks"
	return command("request METHOD PATH [JSON|@FILE]", help, func(args []string) (err error) {
		r := participant.Request{Method: args[0], Path: args[1]}
		// Skills pass an empty body to a GET.
		if len(args) == 3 && args[2] != "" {
			r.Body, err = jsonOf(args[2])
			if err != nil {
				return err
			}
		}
		return a.send(r, nil)
	})
}
