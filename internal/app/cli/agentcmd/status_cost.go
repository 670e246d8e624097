package agentcmd

import (
	"fmt"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/supervisor"
)

func hasSpent(st supervisor.Status) bool { return len(st.Usage) > 0 || st.Tokens != (run.Usage{}) }

// costCell marks the agent's own figures with "~".
func costCell(st supervisor.Status) string {
	switch {
	case !hasSpent(st):
		return "-"
	case st.CostReported && st.CostUSD != nil:
		return "~" + run.FormatUSD(st.CostUSD)
	}
	return run.FormatUSD(st.CostUSD)
}

// costLines give the cost, and then the tokens of each model.
func costLines(st supervisor.Status) []string {
	if !hasSpent(st) && st.Budget.USD == 0 {
		return nil
	}
	total := "nothing yet"
	if hasSpent(st) {
		total = run.FormatUSD(st.CostUSD)
	}
	if st.Budget.USD > 0 {
		total += ", of " + run.FormatUSD(&st.Budget.USD)
	}
	if st.CostReported {
		total += ", reported by the agent"
	}
	lines := []string{total}
	for _, u := range st.Usage {
		lines = append(lines, fmt.Sprintf("%s: %d in, %d read from the cache, %d written to it, %d out",
			u.Model, u.Input, u.CacheRead, u.CacheWrite, u.Output))
	}
	return lines
}
