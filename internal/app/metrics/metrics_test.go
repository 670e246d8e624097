package metrics

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

func TestText(t *testing.T) {
	text := Text([]run.Status{
		{Name: "a", Generation: 3, State: "blocked", Role: "x\"} 1\nforged\\\x1b[2J", Tokens: run.Usage{Input: 12_000_000}, Budget: run.Budget{Tokens: 5}},
		{Name: "b", Generation: 1, State: "ended", EndReason: "stopped"},
	}, []api.Use{{Target: api.Target{Name: "a"}, Usage: proc.Usage{CPU: 1500 * time.Millisecond}}})
	for _, want := range []string{
		`belay_agents{state="blocked"} 1`, `belay_agents{state="idle"} 0`, `role="x\"} 1\nforged\\"`,
		`belay_agent_needs_person{agent="a"} 1`, `belay_agent_needs_person{agent="b"} 0`, `belay_agent_restarts_total{agent="a"} 2`,
		`belay_agent_tokens_total{agent="a",direction="input"} 12000000`, `belay_agent_token_budget{agent="a"} 5`,
		`belay_agent_ended{agent="b",reason="stopped"} 1`, `belay_agent_cpu_seconds_total{agent="a"} 1.5`,
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %s in:\n%s", want, text)
		}
	}
	grammar := regexp.MustCompile(`^(# (HELP|TYPE) \w+ .+|\w+\{(\w+="([^"\\]|\\[\\"n])*",?)+\} -?[\d.]+)\n$`)
	for line := range strings.Lines(text) {
		if !grammar.MatchString(line) {
			t.Errorf("malformed: %q", line)
		}
	}
}
