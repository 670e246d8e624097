package mcp

import (
	"context"

	"github.com/belay/belay/internal/hub/memory"
)

// fact is memory.Fields, described for a model.
type fact struct {
	Kind       string   `json:"kind,omitempty"`
	Tags       []string `json:"tags,omitempty"`
	Project    string   `json:"project,omitempty"`
	Importance *int     `json:"importance,omitempty" jsonschema:"from 1 to 10"`
	About      string   `json:"about,omitempty" jsonschema:"the date that it is about, such as 2026-03-01"`
}

func (f fact) with(text string) memory.Fields {
	return memory.Fields{
		Text:       text,
		Kind:       f.Kind,
		Tags:       f.Tags,
		Project:    f.Project,
		Importance: f.Importance,
		About:      f.About,
	}
}

func memoryTools(c memory.Client) []toolDef {
	type note struct {
		Text string `json:"text" jsonschema:"one fact, with no secret in it"`
		fact
		Scope    string   `json:"scope,omitempty" jsonschema:"by default personal"`
		With     []string `json:"with,omitempty" jsonschema:"the agents to share it with"`
		Replaces string   `json:"replaces,omitempty" jsonschema:"the id of a memory to retire"`
		Key      string   `json:"key,omitempty" jsonschema:"a repeat with the same key stores nothing"`
	}
	type query struct {
		Query   string   `json:"query,omitempty" jsonschema:"plain words; with none, the newest are listed"`
		Scopes  []string `json:"scopes,omitempty" jsonschema:"by default personal"`
		Kinds   []string `json:"kinds,omitempty"`
		Tags    []string `json:"tags,omitempty"`
		Project string   `json:"project,omitempty"`
		Since   string   `json:"since,omitempty" jsonschema:"a date, or 7d for a week ago"`
		Until   string   `json:"until,omitempty"`
		Limit   int      `json:"limit,omitempty"`
	}
	type proposal struct {
		ID   string `json:"id"`
		Text string `json:"text,omitempty"`
		fact
		Reason string `json:"reason,omitempty"`
	}
	return []toolDef{
		define("memory_remember", "Store one fact for your later runs. Rules and decisions come back in your briefing.",
			func(ctx context.Context, a note) (memory.Record, error) {
				return memory.Remember.Call(ctx, c, memory.Note{
					Fields:   a.with(a.Text),
					Scope:    a.Scope,
					With:     a.With,
					Replaces: a.Replaces,
					Key:      a.Key,
				})
			}).oneOf("kind", memory.Kinds...).oneOf("scope", memory.Personal, memory.Shared, memory.Global),
		define("memory_recall", "Find the memories that best match some words, or list the newest.",
			func(ctx context.Context, a query) ([]memory.Record, error) {
				f := memory.Filter{
					Scopes:  a.Scopes,
					Kinds:   a.Kinds,
					Tags:    a.Tags,
					Project: a.Project,
					Since:   a.Since,
					Until:   a.Until,
					Limit:   a.Limit,
				}
				if a.Query == "" {
					return memory.List.Call(ctx, c, f)
				}
				return memory.Recall.Call(ctx, c, memory.Query{Text: a.Query, Filter: f})
			}).oneOf("kinds", memory.Kinds...).oneOf("scopes", memory.Personal, memory.Shared, memory.Global, memory.All).
			readOnly(),
		define("memory_update", "Propose a correction to a memory. It stays as it is until an operator applies that.",
			func(ctx context.Context, a proposal) (memory.Correction, error) {
				return memory.Update.Call(ctx, c, memory.Proposal{ID: a.ID, Fields: a.with(a.Text), Reason: a.Reason})
			}).oneOf("kind", memory.Kinds...),
		define("memory_forget", "Show what would be erased for good, and with confirm erase it.",
			func(ctx context.Context, a memory.Erasure) (memory.Erased, error) {
				return memory.Forget.Call(ctx, c, a)
			}),
	}
}
