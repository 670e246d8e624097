package herdr

import (
	"context"
	"strings"
)

// endedSuffix goes on the label of a tab that holds a shell in place of an agent. Without it, the
// user would take that shell, which has no sandbox, for the agent.
const endedSuffix = " (ended)"

type tabParams struct {
	TabID string `json:"tab_id"`
	Label string `json:"label,omitempty"`
}

// markRestored marks the shells that a server restored when it started. Their runs ended while there was no server.
func (a *Adapter) markRestored(ctx context.Context, server int, workspaceID string) {
	here := workspace{server, workspaceID}
	if a.memory.swept == here {
		return
	}
	a.memory.swept = here
	a.markEnded(ctx, func(pane listedPane) bool {
		id, ours := strings.CutPrefix(pane.Label, labelPrefix)
		if !ours || pane.WorkspaceID != workspaceID {
			return false
		}
		p, err := a.handle(ctx, id, pane.PaneID)
		if err != nil {
			return false
		}
		env, _ := environment(p) // empty while a program is still being loaded
		return env != "" && !marked(p)
	})
}

// markEnded renames the tab of each pane that has ended, unless the user has put other panes in it.
// A label is not worth failing a call for, so it ignores errors.
func (a *Adapter) markEnded(ctx context.Context, ended func(listedPane) bool) {
	ctx, cancel := context.WithTimeout(ctx, handoffWait)
	defer cancel()
	panes, _ := a.list(ctx)
	for _, pane := range panes {
		if !ended(pane) {
			continue
		}
		var result struct {
			Tab struct {
				Label string `json:"label"`
				Panes int    `json:"pane_count"`
			}
		}
		err := a.call(ctx, "tab.get", tabParams{TabID: pane.TabID}, &result)
		if tab := result.Tab; err == nil && tab.Panes == 1 && !strings.HasSuffix(tab.Label, endedSuffix) {
			_ = a.call(ctx, "tab.rename", tabParams{pane.TabID, tab.Label + endedSuffix}, nil)
		}
	}
}
