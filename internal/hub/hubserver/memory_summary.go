package hubserver

import (
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/olimpyx"
)

type newSummary struct {
	Summary      string `json:"summary"`
	CoveredUntil string `json:"covered_until"`
}

func checkSummary(b *newSummary) []fieldError {
	_, err := time.Parse(time.RFC3339, b.CoveredUntil)
	isUTC := err == nil && strings.HasSuffix(b.CoveredUntil, "Z")
	return slices.Concat(
		text(&b.Summary, "summary", 8000),
		ifGiven(b.CoveredUntil, must(isUTC, "covered_until", "must be a UTC time that ends in Z")),
	)
}

type consolidation struct {
	SummaryID    string `json:"summary_id"`
	Revision     int    `json:"revision"`
	CoveredUntil string `json:"covered_until"`
	Archived     int    `json:"archived_memory_count"`
	CreatedAt    string `json:"created_at"`
}

func consolidate(c call, m agentMemory, b newSummary) (reply, error) {
	until := c.now.UTC()
	if given, err := time.Parse(time.RFC3339, b.CoveredUntil); err == nil {
		until = given
	}
	if until.After(c.now) || until.Before(m.Summary(m.name).Olimpyx.CoveredUntil.Truncate(time.Millisecond)) {
		return reply{}, badRequest("covered_until must lie between the last consolidation and now")
	}
	r, taken, err := m.Consolidate(m.name, b.Summary, until)
	if err != nil {
		return reply{}, err
	}
	return created(consolidation{
		SummaryID:    r.Olimpyx.SummaryID,
		Revision:     r.Olimpyx.Revision,
		CoveredUntil: olimpyx.Time(until),
		Archived:     taken,
		CreatedAt:    olimpyx.Time(r.CreatedAt),
	}), nil
}

// memoryState is the part of a bootstrap that describes the agent's memory.
type memoryState struct {
	SummaryID    *string  `json:"summary_id"`
	Revision     *int     `json:"summary_revision"`
	CoveredUntil *string  `json:"covered_until"`
	Recent       []string `json:"recent_memory_ids"`
	Counts       struct {
		Knowledge int `json:"knowledge"`
		Influence int `json:"influence"`
	} `json:"active_counts"`
}

// memoryDigest returns the last summary, if there is one, and then the newest memories, one on each line.
func memoryDigest(c call) (text *string, state memoryState) {
	state.Recent = []string{}
	m, err := openMemory(c, c.actor.ID)
	if err != nil {
		return nil, state
	}
	var lines []string
	recent := memory.HubFilter{Status: "active", Limit: 10}
	if o := m.Summary(m.name).Olimpyx; o.Revision > 0 {
		state.SummaryID = &o.SummaryID
		state.Revision = &o.Revision
		state.CoveredUntil = new(olimpyx.Time(o.CoveredUntil))
		lines = []string{o.Body}
		recent.Limit = 5
	}
	records, _ := m.HubList(m.name, recent) // this filter cannot be refused
	for _, r := range records {
		lines = append(lines, r.Text)
		state.Recent = append(state.Recent, r.ID)
	}
	state.Counts.Knowledge, state.Counts.Influence = m.HubCounts(m.name)
	return orNull(strings.Join(lines, "\n")), state
}
