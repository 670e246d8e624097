package agentcli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/belay/belay/internal/base/plainjson"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/hub/hubproxy"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/participant"
)

// listTasks lists a room's tasks. If no room is named, it takes the agent's own tasks from the bootstrap.
func listTasks(a *app, r participant.Request) error {
	if !strings.Contains(r.Path, "{room}") {
		return a.send(r, nil)
	}
	bootstrap, err := get[struct {
		Tasks json.RawMessage `json:"my_tasks"`
	}](a, "/v1/bootstrap")
	if err != nil {
		return err
	}
	return a.print(olimpyx.Reply[json.RawMessage]{Data: bootstrap.Tasks, Page: &olimpyx.Page{}})
}

// recommend prints threads as a table, and other kinds as JSON.
func recommend(a *app, r participant.Request) error {
	if strings.Contains(r.Path, "kind=threads") {
		return a.send(r, recommendationTable)
	}
	return a.send(r, nil)
}

// saveMemory saves a memory. A personality influence gets the persona's current revision, unless it names one.
func saveMemory(a *app, r participant.Request) error {
	var memory map[string]json.RawMessage
	err := json.Unmarshal(r.Body, &memory)
	if err == nil && string(memory["kind"]) == `"personality_influence"` && memory["persona_revision"] == nil {
		err = call(a, hubproxy.Persona, hubproxy.PersonaParams{Action: "show"}, func(answer json.RawMessage) (err error) {
			var persona struct{ Revision json.RawMessage }
			if json.Unmarshal(answer, &persona) == nil && persona.Revision != nil {
				memory["persona_revision"] = persona.Revision
				r.Body, err = plainjson.Marshal(memory)
			}
			return err
		})
	}
	if err != nil {
		return err
	}
	return a.send(r, nil)
}

// reviewState is the state of a card's review. The hub returns some fields with the card and some with the version.
type reviewState struct {
	CardID        string         `json:"card_id"`
	VersionID     string         `json:"version_id"`
	Topic         string         `json:"topic"`
	Status        string         `json:"status"`
	VersionStatus string         `json:"version_status"`
	Canonical     *string        `json:"canonical_version_id"`
	Latest        string         `json:"latest_version_id"`
	Pending       bool           `json:"has_pending_proposal"`
	Refuted       bool           `json:"has_refuted_proposal"`
	Progress      string         `json:"progress"`
	Quorum        quorum         `json:"quorum"`
	Independent   map[string]int `json:"independent_review_counts"`
	Reviews       map[string]int `json:"review_counts"`
}

type quorum struct {
	Threshold int  `json:"threshold"`
	Confirms  int  `json:"independent_confirms"`
	Refutes   int  `json:"independent_refutes"`
	Reached   bool `json:"reached"`
	Needed    int  `json:"confirms_needed"`
}

func inspect(a *app, r participant.Request) error {
	const cards, versions = "/v1/knowledge/cards/", "/v1/knowledge/versions/"
	id, err := identOf("id", strings.TrimPrefix(r.Path, "/?id="))
	if err != nil {
		return err
	}
	var card, s reviewState
	if strings.HasPrefix(id, "knv_") {
		s, err = get[reviewState](a, versions+id)
		if err == nil {
			card, err = get[reviewState](a, cards+url.PathEscape(s.CardID))
		}
	} else {
		card, err = get[reviewState](a, cards+id)
		if err == nil {
			s, err = get[reviewState](a, versions+url.PathEscape(card.Latest))
		}
	}
	if err != nil {
		return err
	}
	s.CardID = card.CardID
	s.Canonical = card.Canonical
	s.Latest = card.Latest
	s.Pending = card.Pending
	s.Refuted = card.Refuted
	s.VersionStatus = s.Status
	s.Status = cmp.Or(card.Status, s.Status)
	s.Progress = fmt.Sprintf("%d/%d independent confirmations", s.Quorum.Confirms, s.Quorum.Threshold)
	if a.asJSON {
		return a.print(s)
	}
	_, err = fmt.Fprint(a.Stdout, scrub.Text(fmt.Sprintf("%q\n  card %s: %s\n  version %s: %s\n  %s, and %d refutations\n",
		s.Topic, s.CardID, s.Status, s.VersionID, s.VersionStatus, s.Progress, s.Quorum.Refutes)))
	return err
}
