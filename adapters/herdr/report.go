package herdr

import (
	"context"
	"fmt"

	"github.com/belay/belay/adapters"
)

const (
	reportSource = "custom:belay"
	// reportAgent is none of herdr's own kinds: it drops a report that names
	// one it has not detected, and it cannot detect one inside the sandbox.
	reportAgent = "belay"
)

// statuses maps belay's states to herdr's four.
var statuses = map[string]string{
	"idle": "idle", "working": "working",
	"blocked": "blocked", "stalled": "blocked",
	"unknown": "unknown", "starting": "unknown", "stopping": "unknown",
}

type agentParams struct {
	target
	Source string `json:"source"`
	Agent  string `json:"agent"`
	State  string `json:"state"`
}

type metadataParams struct {
	target
	Source       string            `json:"source"`
	DisplayAgent string            `json:"display_agent"`
	StateLabels  map[string]string `json:"state_labels"`
}

// Report shows the agent's name and state in herdr's sidebar. The state is
// starting, idle, working, blocked, unknown, stalled or stopping. The last
// report to arrive wins, so make those for one pane in turn.
func (a *Adapter) Report(ctx context.Context, p adapters.Pane, agent, state string) error {
	row := a.memory.row(p.ID)
	row.mu.Lock()
	defer row.mu.Unlock()
	row.agent, row.state = agent, state
	if err := a.report(ctx, p, row); err != nil {
		return fmt.Errorf("cannot report %s to herdr as %s: %w", agent, state, err)
	}
	return nil
}

// reportAgain repeats the last report, if there was one, because a live handoff empties the sidebar.
func (a *Adapter) reportAgain(ctx context.Context, p adapters.Pane) {
	if _, reported := a.memory.rows.Load(p.ID); !reported {
		return
	}
	row := a.memory.row(p.ID)
	row.mu.Lock()
	defer row.mu.Unlock()
	_ = a.report(ctx, p, row) // the next change of state tries again
}

// report needs the row's lock.
func (a *Adapter) report(ctx context.Context, p adapters.Pane, row *sidebarRow) error {
	status, ok := statuses[row.state]
	if !ok {
		return fmt.Errorf("%q is not a state", row.state)
	}
	labels := map[string]string{status: row.state, "done": "idle"} // done is herdr's word for idle and not looked at
	return a.use(ctx, p, func(at target) error {
		err := a.call(ctx, "pane.report_metadata", metadataParams{at, reportSource, row.agent, labels}, nil)
		if err != nil {
			return err
		}
		return a.setStatus(ctx, at, status)
	})
}

func (a *Adapter) setStatus(ctx context.Context, pane target, status string) error {
	if err := a.call(ctx, "pane.report_agent", agentParams{pane, reportSource, reportAgent, status}, nil); err != nil {
		return err
	}
	// herdr answers ok even to a report that it drops.
	var result struct {
		Pane struct {
			Status string `json:"agent_status"`
		}
	}
	if err := a.call(ctx, "pane.get", pane, &result); err != nil {
		return err
	}
	if shown := result.Pane.Status; shown != status && (shown != "done" || status != "idle") {
		return fmt.Errorf("herdr still shows %s", shown)
	}
	return nil
}
