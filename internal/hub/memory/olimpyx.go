package memory

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/belay/belay/internal/hub/sqltx"
)

// Olimpyx holds the extra fields of a record that was written through the hub's routes.
type Olimpyx struct {
	Kind            string          `json:"kind"`
	Body            string          `json:"body,omitempty"`
	Confidence      json.RawMessage `json:"confidence,omitempty"`
	SourceRef       json.RawMessage `json:"source_ref,omitempty"`
	PersonaRevision *string         `json:"persona_revision,omitempty"`
	// Only a summary has these. Its whole text is in Body.
	SummaryID    string    `json:"summary_id,omitempty"`
	Revision     int       `json:"revision,omitempty"`
	CoveredUntil time.Time `json:"covered_until,omitzero"`
}

// Influence is the hub's kind for what shapes a persona.
const Influence = "personality_influence"

// summaryKind marks a summary. It is not a protocol kind: the hub does not list summaries among memories.
const summaryKind = "summary"

var (
	// FromHubKind maps each kind of the protocol to the kind that it is stored as.
	FromHubKind = map[string]string{
		"fact": "semantic", "relationship": "semantic", "decision": Decision, "preference": "opinion", Influence: "opinion",
		"project": "status", "task_result": "episodic", "conversation_summary": "episodic", "capability": "procedure",
	}
	toHubKind = map[string]string{
		Rule: "preference", Decision: "decision", "status": "project", "procedure": "capability", "prospective": "project",
		"opinion": "preference", "correction": "fact", "episodic": "task_result", "semantic": "fact",
	}
	// HubKinds lists the kinds of the protocol.
	HubKinds = slices.Sorted(maps.Keys(FromHubKind))
)

// HubKind is the record's kind as the hub's routes give it.
func (r Record) HubKind() string {
	if o := r.Olimpyx; o != nil && (o.Kind == summaryKind || FromHubKind[o.Kind] == r.Kind) {
		return o.Kind
	}
	return toHubKind[r.Kind]
}

// A HubFilter is the query of the hub's list route.
// Status is active, archived or all. A record must have all the words of Text.
type HubFilter struct {
	Status, Kind, Tag, Text, Before string
	Limit                           int
}

// HubList returns an agent's newest personal records.
func (s Session) HubList(agent string, f HubFilter) ([]Record, error) {
	sel := selection{
		conditions: []string{has(Personal, agent)},
		exclusions: []string{has("hub", summaryKind)},
		before:     math.MaxInt64,
	}
	sel.need("hub", f.Kind)
	sel.need("tag", word(f.Tag))
	if f.Status != "all" {
		sel.needRetired(f.Status == "archived")
	}
	words, err := queryOf(f.Text)
	err = cmp.Or(err, s.startBefore(f.Before, &sel))
	if err != nil || f.Text != "" && len(words) == 0 {
		return nil, err
	}
	return s.load(s.newest(sel, f.Limit, termsOf(words)...)), nil
}

// knowledge returns the expression for the records that a summary replaces.
// It leaves out rules, influences, and all that the operator wrote for the agent.
func knowledge(agent string) string {
	own := allOf(has(Personal, agent), has("author", agent))
	return without(own, anyOf(retired, has("kind", Rule), has("hub", Influence, summaryKind)))
}

// HubCounts returns how many active records count against each of the hub's two capacities.
func (s Session) HubCounts(agent string) (facts, influences int) {
	activeInfluences := without(allOf(has(Personal, agent), has("hub", Influence)), retired)
	return s.count(knowledge(agent), maxAuthored), s.count(activeInfluences, maxAuthored)
}

// Summary returns an agent's latest summary, or an empty record if it has none.
func (s Session) Summary(agent string) Record {
	const query = `SELECT record` + matching + ` ORDER BY memory_index.rowid DESC LIMIT 1`
	r, found := sqltx.First(s.Tx, asRecord, query, allOf(has(Personal, agent), has("hub", summaryKind)))
	if !found {
		r.Olimpyx = &Olimpyx{}
	}
	return r
}

// Consolidate stores a summary as a record, and retires the last one and the knowledge written up to a time.
func (s Session) Consolidate(agent, text string, until time.Time) (summary Record, taken int, err error) {
	last := s.Summary(agent)
	o := &Olimpyx{
		Kind:         summaryKind,
		Body:         text,
		SummaryID:    NewID("msum"),
		Revision:     last.Olimpyx.Revision + 1,
		CoveredUntil: until,
	}
	runes := []rune(text)
	start := string(runes[:min(len(runes), MaxText)])
	summary, err = s.Remember(Note{Fields: Fields{Text: start, Kind: "episodic"}, Agent: agent, Olimpyx: o})
	if err != nil {
		return summary, 0, err
	}
	if last.ID != "" && last.Retired == nil {
		s.retire(&last, summary.ID)
	}
	for _, r := range s.records(knowledge(agent)) {
		if !r.CreatedAt.After(until) {
			s.retire(&r, o.SummaryID)
			taken++
		}
	}
	return summary, taken, nil
}
