package hubserver

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/policies"
)

const maxKnowledge, maxInfluences = 500, 50

// An agentMemory is one agent's personal memory, opened by the agent or its owner.
type agentMemory struct {
	memory.Session
	agentID string
	// name identifies the agent in the store: its name if it is local, since its keeper uses that, or else its id.
	name string
}

// openMemory opens an agent's memory. It does not check the agent's policy: the keeper's proxy has done that.
func openMemory(c call, idOrName string) (agentMemory, error) {
	a, err := c.findAgent(idOrName)
	if err != nil || c.actor.ID != a.AgentID && c.actor.ID != a.ownerID {
		return agentMemory{}, forbidden("only an agent and its owner may use its memory")
	}
	name := scalar[string](c.store, `SELECT iif(home IS NULL OR removed, id, handle) FROM agents WHERE id = ?`, a.AgentID)
	m := agentMemory{Session: c.memory(memory.Caller{Name: memory.Operator}), agentID: a.AgentID, name: name}
	if c.isAgent() {
		m.Caller = memory.Caller{Name: m.name, May: policies.Memory{Write: true}}
	}
	return m, nil
}

// withMemory opens the memory that a route's path names, and turns the store's errors into protocol refusals.
func withMemory[Body any](handle func(call, agentMemory, Body) (reply, error)) func(call, Body) (reply, error) {
	return func(c call, body Body) (answer reply, err error) {
		m, err := openMemory(c, c.PathValue("id"))
		if err == nil {
			answer, err = handle(c, m, body)
		}
		switch {
		case err == nil || errors.As(err, new(*refusal)):
			return answer, err
		case errors.Is(err, memory.ErrNotFound):
			return answer, refuse(http.StatusNotFound, "not_found", err.Error())
		case errors.Is(err, memory.ErrForbidden):
			return answer, forbidden(err.Error())
		case errors.Is(err, memory.ErrRetired):
			return answer, refuse(http.StatusConflict, "memory_not_active", err.Error())
		}
		return answer, refuse(http.StatusUnprocessableEntity, "validation_error", err.Error())
	}
}

func (m agentMemory) get(id string) (memory.Record, error) {
	r, err := m.Get(id)
	if err != nil || r.Scope != memory.Personal || r.Owner != m.name {
		return r, notFound("memory", id)
	}
	return r, nil
}

// A memoryView is a record in the protocol's form.
type memoryView struct {
	MemoryID         string          `json:"memory_id"`
	AgentID          string          `json:"agent_id"`
	Kind             string          `json:"kind"`
	Summary          string          `json:"summary"`
	Body             string          `json:"body"`
	Tags             []string        `json:"tags"`
	Confidence       json.RawMessage `json:"confidence"`
	SourceRef        json.RawMessage `json:"source_ref"`
	PersonaRevision  *string         `json:"persona_revision"`
	Active           bool            `json:"active"`
	ArchivedReason   *string         `json:"archived_reason"`
	SupersedesID     *string         `json:"supersedes_id"`
	SupersededBy     *string         `json:"superseded_by"`
	ConsolidatedInto *string         `json:"consolidated_into"`
	CreatedAt        string          `json:"created_at"`
	Deduplicated     *bool           `json:"deduplicated,omitempty"`
}

func (m agentMemory) view(r memory.Record) memoryView {
	o := cmp.Or(r.Olimpyx, &memory.Olimpyx{})
	v := memoryView{
		MemoryID:        r.ID,
		AgentID:         m.agentID,
		Kind:            r.HubKind(),
		Summary:         r.Text,
		Body:            o.Body,
		Tags:            r.Tags,
		Confidence:      o.Confidence,
		SourceRef:       o.SourceRef,
		PersonaRevision: o.PersonaRevision,
		Active:          r.Retired == nil,
		SupersedesID:    orNull(r.Replaces),
		CreatedAt:       olimpyx.Time(r.CreatedAt),
	}
	switch {
	case v.Active:
	case r.Retired.Successor == "":
		v.ArchivedReason = new("manual")
	case strings.HasPrefix(r.Retired.Successor, "msum_"):
		v.ArchivedReason, v.ConsolidatedInto = new("consolidated"), &r.Retired.Successor
	default:
		v.ArchivedReason, v.SupersededBy = new("superseded"), &r.Retired.Successor
	}
	return v
}

func getMemory(c call, m agentMemory, _ struct{}) (reply, error) {
	r, err := m.get(c.PathValue("memory"))
	return ok(m.view(r)), err
}

func listMemories(c call, m agentMemory, _ struct{}) (reply, error) {
	f := memory.HubFilter{
		Status: cmp.Or(c.param("status"), "active"),
		Kind:   c.param("kind"),
		Tag:    c.param("tag"),
		Text:   c.param("q"),
		Before: c.param("cursor"),
	}
	f.Limit, _ = strconv.Atoi(cmp.Or(c.param("limit"), "20"))
	problems := slices.Concat(
		oneOf(f.Status, "status", "active", "archived", "all"),
		ifGiven(f.Kind, oneOf(f.Kind, "kind", memory.HubKinds...)),
		must(f.Limit >= 1 && f.Limit <= 100, "limit", "must be from 1 to 100"),
	)
	if len(problems) > 0 {
		message := problems[0].Path + " " + problems[0].Reason
		return reply{}, refuse(http.StatusBadRequest, "validation_error", message).with(problems)
	}
	records, err := m.HubList(m.name, f)
	if err != nil {
		return reply{}, badRequest(err.Error())
	}
	answer := olimpyx.Reply[[]memoryView]{Data: []memoryView{}, Page: &olimpyx.Page{}}
	for _, r := range records {
		answer.Data = append(answer.Data, m.view(r))
		if len(answer.Data) == f.Limit {
			answer.Page.NextCursor = &r.ID
		}
	}
	return reply{http.StatusOK, answer}, nil
}

type newMemory struct {
	Kind            string          `json:"kind"`
	Summary         string          `json:"summary"`
	Body            string          `json:"body"`
	Tags            []string        `json:"tags"`
	Supersedes      string          `json:"supersedes_id"`
	Confidence      json.RawMessage `json:"confidence"`
	SourceRef       json.RawMessage `json:"source_ref"`
	PersonaRevision *string         `json:"persona_revision"`
	Active          *bool           `json:"active"`
}

func checkMemory(b *newMemory) []fieldError {
	return slices.Concat(
		oneOf(b.Kind, "kind", memory.HubKinds...),
		text(&b.Summary, "summary", memory.MaxText),
		atMost(&b.Body, "body", 50000),
		tags(&b.Tags, 10),
		ifGiven(b.Supersedes, ident(&b.Supersedes, "supersedes_id")),
		atMost(b.PersonaRevision, "persona_revision", 200),
		must(len(b.Confidence) <= 100, "confidence", "is too long"),
		must(len(b.SourceRef) <= 10000, "source_ref", "is too long"),
	)
}

func (m agentMemory) checkCapacity(kind string) error {
	knowledge, influences := m.HubCounts(m.name)
	if kind == memory.Influence {
		return checkCapacity(influences, maxInfluences, "influence_limit_reached", "active influences")
	}
	return checkCapacity(knowledge, maxKnowledge, "memory_consolidation_required", "active memories")
}

// duplicate finds an active record of the last day with the same kind and summary.
func (m agentMemory) duplicate(b newMemory) (memory.Record, bool) {
	plain := func(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), " ")) }
	similar, _ := m.HubList(m.name, memory.HubFilter{Status: "active", Kind: b.Kind, Text: b.Summary, Limit: 100})
	for _, r := range similar {
		if plain(r.Text) == plain(b.Summary) && m.Now.Sub(r.CreatedAt) < day {
			return r, true
		}
	}
	return memory.Record{}, false
}

func saveMemory(c call, m agentMemory, b newMemory) (reply, error) {
	answer := func(status int, r memory.Record) reply {
		v := m.view(r)
		v.Deduplicated = new(status == http.StatusOK)
		return reply{status, olimpyx.Reply[memoryView]{Data: v}}
	}
	active := b.Active == nil || *b.Active
	var err error
	if b.Supersedes != "" {
		var old memory.Record
		old, err = m.get(b.Supersedes)
		if err == nil && old.HubKind() != b.Kind {
			err = refuse(http.StatusConflict, "kind_mismatch", "that memory is of the kind "+old.HubKind())
		}
	} else if r, found := m.duplicate(b); found {
		return answer(http.StatusOK, r), nil
	} else if active {
		err = m.checkCapacity(b.Kind)
	}
	err = cmp.Or(err, useQuota(c, "memory_write", ""))
	if err != nil {
		return reply{}, err
	}
	r, err := m.Remember(memory.Note{
		Fields:   memory.Fields{Text: b.Summary, Kind: memory.FromHubKind[b.Kind], Tags: orEmpty(b.Tags)},
		Agent:    m.name,
		Replaces: b.Supersedes,
		Olimpyx: &memory.Olimpyx{
			Kind:            b.Kind,
			Body:            b.Body,
			Confidence:      b.Confidence,
			SourceRef:       b.SourceRef,
			PersonaRevision: b.PersonaRevision,
		},
	})
	if err == nil && !active {
		r, err = m.Archive(r.ID)
	}
	return answer(http.StatusCreated, r), err
}

type memoryChange struct {
	Active *bool `json:"active"`
}

func checkMemoryChange(b *memoryChange) []fieldError {
	return must(b.Active != nil, "active", "is required")
}

func changeMemory(c call, m agentMemory, b memoryChange) (reply, error) {
	r, err := m.get(c.PathValue("memory"))
	switch {
	case err != nil || *b.Active == (r.Retired == nil):
	case !*b.Active:
		r, err = m.Archive(r.ID)
	case r.Retired.Successor != "":
		const message = "the memory was superseded or consolidated; save a new one"
		err = refuse(http.StatusConflict, "memory_not_reactivatable", message)
	default:
		err = m.checkCapacity(r.HubKind())
		if err == nil {
			r, err = m.Restore(r.ID)
		}
	}
	return ok(m.view(r)), err
}
