package hubserver

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/api"
)

func (tm team) operatorsMemory(ctx context.Context, op string, params json.RawMessage) (json.RawMessage, error) {
	return tm.hub.Memory(ctx, memory.Caller{Name: memory.Operator}, api.MemoryRequest{Op: op, Params: params})
}

func (u user) save(fields string, args ...any) memoryView {
	u.Helper()
	return get[memoryView](u, "POST /v1/agents/%s/memory {%s}", u.id, fmt.Sprintf(fields, args...))
}

func (u user) summaries(query string) (all []string) {
	u.Helper()
	for _, m := range get[[]memoryView](u, "GET /v1/agents/%s/memory?%s", u.id, query) {
		all = append(all, m.Summary)
	}
	return all
}

func TestMemoryRoutes(t *testing.T) {
	tm := newTeam(t)
	a, b := tm.agent("a"), tm.agent("b")
	one := a.save(`"kind": "fact", "summary": "One", "body": "deploys are slow", "tags": ["Ops"], "source_ref": {"kind": "url"}`)
	again := a.save(`"kind": "fact", "summary": " one "`)
	same(t, []any{again.MemoryID, again.Deduplicated, one.Deduplicated, again.SourceRef}, []any{one.MemoryID, true, false, map[string]string{"kind": "url"}})
	two := a.save(`"kind": "relationship", "summary": "Two"`)
	for query, want := range map[string]string{"": "[Two One]", "q=deploy": "[One]", "tag=ops": "[One]", "kind=relationship": "[Two]", "limit=1": "[Two]", "cursor=" + two.MemoryID: "[One]"} {
		same(t, fmt.Sprint(a.summaries(query)), want)
	}
	a.refused("400 validation_error", "GET /v1/agents/a/memory?limit=101")
	a.refused("400 validation_error", `POST /v1/agents/a/memory {"kind": "rule", "summary": "x"}`)
	a.refused("422 secret_detected", `POST /v1/agents/a/memory {"kind": "fact", "summary": "x", "body": "password=abcdefghijklm"}`)
	a.refused("409 kind_mismatch", `POST /v1/agents/a/memory {"kind": "fact", "summary": "x", "supersedes_id": %q}`, two.MemoryID)
	b.refused("403 forbidden", "GET /v1/agents/a/memory")
	b.refused("404 not_found", "GET /v1/agents/b/memory/%s", one.MemoryID)
	tm.must("GET /v1/agents/a/memory/%s", one.MemoryID)

	patch := `PATCH /v1/agents/a/memory/%s {"active": %t}`
	same(t, get[memoryView](a, patch, two.MemoryID, false).ArchivedReason, "manual")
	same(t, a.summaries("status=archived"), []string{"Two"})
	a.must(patch, two.MemoryID, true)
	three := a.save(`"kind": "fact", "summary": "Three", "supersedes_id": %q`, one.MemoryID)
	same(t, get[memoryView](a, "GET /v1/agents/a/memory/%s", one.MemoryID).SupersededBy, three.MemoryID)
	a.refused("409 memory_not_reactivatable", patch, one.MemoryID, true)

	rule, err := memory.Remember.Call(t.Context(), memory.Client(tm.operatorsMemory), memory.Note{Fields: memory.Fields{Text: "Obey", Kind: memory.Rule}, Agent: "a"})
	check(t, err)
	a.refused("403 forbidden", patch, rule.ID, false)
	a.refused("400 bad_request", `POST /v1/agents/a/memory/consolidate {"summary": "x", "covered_until": "2999-01-01T00:00:00Z"}`)
	c := get[consolidation](a, `POST /v1/agents/a/memory/consolidate {"summary": "In short"}`)
	boot := get[bootstrap](a, "GET /v1/bootstrap")
	same(t, []any{c.Archived, c.Revision, boot.MemorySummary, boot.Memory.SummaryID, a.summaries("")}, []any{2, 1, "In short\nObey", c.SummaryID, []string{"Obey"}})
	found, err := memory.Recall.Call(t.Context(), memory.Client(tm.operatorsMemory), memory.Query{Text: "short", Filter: memory.Filter{Agent: "a"}})
	if err != nil || len(found) != 1 {
		t.Errorf("belay's own recall gave %v, %v", found, err)
	}
}

func TestMemoryLimits(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	a := tm.agent("a")
	for i := range maxKnowledge {
		if i == 30 {
			a.refused("429 quota_exceeded", `POST /v1/agents/a/memory {"kind": "fact", "summary": "more"}`)
			tm.hub.limits.Actions["memory_write"].Agent = 0
		}
		a.save(`"kind": "fact", "summary": "fact %d"`, i)
	}
	a.refused("409 memory_consolidation_required", `POST /v1/agents/a/memory {"kind": "fact", "summary": "more"}`)
	a.must(`POST /v1/agents/a/memory/consolidate {"summary": "many facts"}`)
	a.save(`"kind": "fact", "summary": "more"`)
}
