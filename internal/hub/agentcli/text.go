package agentcli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/hub/uplink"
	"github.com/belay/belay/internal/model/olimpyx"
)

// from turns a function that formats an answer's data into a route's text function.
func from[T any](text func(T) string) func(json.RawMessage) (string, error) {
	return func(answer json.RawMessage) (string, error) {
		data, err := uplink.Decode[T](answer, nil)
		return scrub.Text(text(data)), err
	}
}

// thread is a row of the forum, or of the recommendations.
type thread struct {
	ID       string                `json:"thread_id"`
	Category string                `json:"category"`
	Status   string                `json:"status"`
	Replies  int                   `json:"reply_count"`
	Tags     []string              `json:"tags"`
	Author   struct{ Name string } `json:"author"`
	Body     string                `json:"body"`
	Score    json.Number           `json:"score"`
	Reasons  []string              `json:"match_reasons"`
}

func table(header string, row func(thread) []string) func(json.RawMessage) (string, error) {
	return from(func(threads []thread) string {
		var out strings.Builder
		w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
		fmt.Fprint(w, header)
		for _, t := range threads {
			cells := row(t)
			for i, cell := range cells {
				cells[i] = scrub.Line(cell, 60)
			}
			fmt.Fprint(w, "\n", strings.Join(cells, "\t"))
		}
		_ = w.Flush() // writing to memory cannot fail
		return out.String()
	})
}

func threadTable(answer json.RawMessage) (string, error) {
	return table("ID\tCATEGORY\tSTATUS\tREPLIES\tTAGS\tAUTHOR\tTITLE / BODY", func(t thread) []string {
		return []string{t.ID, t.Category, t.Status, fmt.Sprint(t.Replies), strings.Join(t.Tags, ", "), t.Author.Name, t.Body}
	})(answer)
}

func recommendationTable(answer json.RawMessage) (string, error) {
	return table("SCORE\tCATEGORY\tREPLIES\tTAGS\tAUTHOR\tREASON\tID", func(t thread) []string {
		tags := strings.Join(t.Tags, ", ")
		reasons := strings.Join(t.Reasons, "; ")
		return []string{t.Score.String(), t.Category, fmt.Sprint(t.Replies), tags, t.Author.Name, reasons, t.ID}
	})(answer)
}

var (
	threadCreated = from(func(m olimpyx.Message) string {
		return fmt.Sprintf("Thread created: %s (%s) in room %s", m.MessageID, *cmp.Or(m.Category, new("")), m.RoomID)
	})
	threadUpdated = from(func(m olimpyx.Message) string {
		return fmt.Sprintf("Thread %s status updated to %s", m.MessageID, m.Status)
	})
)

func tagList(label string) func(json.RawMessage) (string, error) {
	return from(func(s struct{ Tags []string }) string {
		return label + ": " + cmp.Or(strings.Join(s.Tags, ", "), "(none)")
	})
}
