package herdr

import (
	"cmp"
	"slices"
)

// sidebar is what has been reported on a pane.
type sidebar struct {
	agent, state string
	displayAgent string
	stateLabels  map[string]string
	deaf         bool
}

// status shows idle as done, since nobody ever focuses the tab.
func (b sidebar) status() string {
	if b.state == "idle" {
		return "done"
	}
	return cmp.Or(b.state, "unknown")
}

// builtinKinds are some of the agents that herdr detects. It detects none here.
var builtinKinds = []string{"claude", "codex", "gemini", "opencode", "pi"}

type agentParams struct {
	target
	Source, Agent, State string
}

// reportAgent answers ok even when it drops the report.
func reportAgent(p *pane, params agentParams) (*result, *failure) {
	if !p.sidebar.deaf && !slices.Contains(builtinKinds, params.Agent) {
		p.sidebar.agent, p.sidebar.state = params.Agent, params.State
	}
	return okResult, nil
}

type metadataParams struct {
	target
	Source       string
	DisplayAgent string            `json:"display_agent"`
	StateLabels  map[string]string `json:"state_labels"`
}

func reportMetadata(p *pane, params metadataParams) (*result, *failure) {
	for status := range params.StateLabels {
		if !slices.Contains([]string{"idle", "working", "blocked", "done", "unknown"}, status) {
			return nil, &failure{"invalid_state_label", "unknown state label " + status}
		}
	}
	p.sidebar.displayAgent, p.sidebar.stateLabels = params.DisplayAgent, params.StateLabels
	return okResult, nil
}
