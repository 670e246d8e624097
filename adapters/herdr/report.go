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
	if err := a.report(ctx, p, agent, state); err != nil {
		return fmt.Errorf("cannot report %s to herdr as %s: %w", agent, state, err)
	}
	return nil
}

func (a *Adapter) report(ctx context.Context, p adapters.Pane, agent, state string) error {
	status, ok := statuses[state]
	if !ok {
		return fmt.Errorf("%q is not a state", state)
	}
	pane := target{p.Locator}
	labels := map[string]string{status: state, "done": "idle"} // done is herdr's word for idle and not looked at
	if err := a.use(ctx, p, "pane.report_metadata", metadataParams{pane, reportSource, agent, labels}, nil); err != nil {
		return err
	}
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
