package report

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

func seen(host, text string) evidence.Evidence {
	start := time.Date(2026, 1, 1, 10, 0, 0, 0, time.UTC)
	e := evidence.Evidence{
		Status: run.Status{
			Name: "a", Generation: 1, State: lifecycle.Ended, EndReason: lifecycle.Killed, StartedAt: start, Since: start.Add(time.Minute),
			Error: text, LastLines: []string{"```", text},
		},
		Launch:   evidence.Launch{Host: host, Role: text, Branch: text},
		Timeline: []evidence.Span{{From: start, State: lifecycle.Working, Detail: text}, {From: start.Add(time.Minute), State: lifecycle.Ended}},
	}
	if text != "" {
		e.Problems, e.Notes = []string{text}, []string{text}
	}
	return e
}

func render(t *testing.T, write func(io.Writer, []evidence.Evidence, ...Problem) error, runs ...evidence.Evidence) string {
	var page strings.Builder
	if err := write(&page, runs); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestAnAgentsTextStaysText(t *testing.T) {
	const text = "\"><script>x</script> ![i](http://example.org/i) a|b\n# heading \x1b[2J"
	runs := []evidence.Evidence{seen("h", text), seen(text, text)}
	if page := render(t, HTML, runs...); strings.Contains(page, "<script") || !strings.Contains(page, "&lt;script&gt;") {
		t.Error(page)
	}
	for line := range strings.Lines(render(t, Markdown, runs...)) {
		live := strings.Contains(line, "<script>") || strings.Contains(line, "![") || strings.Contains(line, "a|b") || strings.Contains(line, "p://")
		if live && !strings.HasPrefix(line, "    ") || strings.HasPrefix(line, "# heading") || strings.HasPrefix(line, "```") || strings.Contains(line, "\x1b") {
			t.Errorf("in Markdown: %q", line)
		}
	}
}

func TestProblemsComeFirstAndHostsAreToldApart(t *testing.T) {
	page := render(t, Markdown, seen("db", ""), seen("web", "It broke."))
	rest := page
	for _, want := range []string{"2 agents", "## Problems", `**a\@web**: It broke.`, `| a\@web`, `| a\@db`, "## Timeline", "###X"} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("want %q next in:\n%s", want, page)
		}
	}
	if page := render(t, HTML) + render(t, Markdown); strings.Count(page, "0 agents") != 2 {
		t.Error(page)
	}
}
