package herdr

import "slices"

type tabParams struct {
	TabID string `json:"tab_id"`
	Label string `json:"label,omitempty"`
}

// onTab passes a method the tab's only pane.
func onTab(s *StandIn, req request, method func(*pane, tabParams) *result) (*result, *failure) {
	return with(s, req, func(params tabParams) (*result, *failure) {
		p := s.paneWhere(func(p *pane) bool { return p.tabID == params.TabID })
		if p == nil {
			return nil, &failure{"tab_not_found", "tab " + params.TabID + " not found"}
		}
		return method(p, params), nil
	})
}

func getTab(p *pane, _ tabParams) *result { return &result{Type: "tab_info", Tab: p.tabInfo()} }

func renameTab(p *pane, params tabParams) *result {
	p.tabLabel = params.Label
	return getTab(p, params)
}

// closeTab sends no event for the pane.
func (s *StandIn) closeTab(p *pane, _ tabParams) *result {
	p.term.kill()
	s.emit(eventData{Type: "tab_closed", TabID: p.tabID, WorkspaceID: p.workspace.id})
	if s.remove(p) {
		s.emit(eventData{Type: "workspace_closed", WorkspaceID: p.workspace.id})
	}
	return okResult
}

type moveParams struct {
	target
	Destination destination `json:"destination"`
}

type destination struct {
	Type        string `json:"type"`
	WorkspaceID string `json:"workspace_id"`
	Label       string `json:"label"`
}

// movePane gives the pane a new id, and keeps the old one as an alias. Its answer leaves out the details.
func (s *StandIn) movePane(p *pane, params moveParams) (*result, *failure) {
	to := params.Destination
	i := slices.IndexFunc(s.workspaces, func(w *workspace) bool { return w.id == to.WorkspaceID })
	if to.Type != "new_tab" || i < 0 || s.workspaces[i] == p.workspace {
		return nil, s.refuse("pane.move to anything but a new tab in another workspace")
	}
	w := s.workspaces[i]
	s.remove(p)
	p.oldIDs = append(p.oldIDs, p.id)
	p.enter(w, to.Label)
	s.panes = append(s.panes, p)
	return okResult, nil
}
