package herdr

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

func (s *StandIn) dispatch(req request) (*result, *failure) {
	if codes := s.refusals[req.Method]; len(codes) > 0 {
		s.refusals[req.Method] = codes[1:]
		return nil, &failure{codes[0], "refused"}
	}
	switch req.Method {
	case "ping":
		return &result{Type: "pong", Version: "0.8.2", Protocol: s.protocol}, nil
	case "workspace.list":
		return with(s, req, s.listWorkspaces)
	case "workspace.create":
		return with(s, req, s.createWorkspace)
	case "layout.apply":
		return with(s, req, s.applyLayout)
	case "pane.list":
		return with(s, req, s.listPanes)
	case "events.subscribe":
		return with(s, req, s.subscribe)
	case "tab.get":
		return onTab(s, req, getTab)
	case "tab.rename":
		return onTab(s, req, renameTab)
	case "tab.close":
		return onTab(s, req, s.closeTab)
	case "pane.move":
		return onPane(s, req, s.movePane)
	case "pane.get":
		return onPane(s, req, getPane)
	case "pane.process_info":
		return onPane(s, req, getProcess)
	case "pane.read":
		return onPane(s, req, s.readPane)
	case "pane.send_text":
		return onPane(s, req, sendText)
	case "pane.close":
		return onPane(s, req, s.closePane)
	case "pane.report_agent":
		return onPane(s, req, reportAgent)
	case "pane.report_metadata":
		return onPane(s, req, reportMetadata)
	}
	return nil, s.refuse("the method " + req.Method)
}

// refuse fails the test for something that the stand-in does not do.
func (s *StandIn) refuse(what string) *failure {
	s.t.Errorf("the stand-in herdr does not serve %s", what)
	return &failure{"invalid_request", what}
}

func with[P any](s *StandIn, req request, method func(P) (*result, *failure)) (*result, *failure) {
	var params P
	dec := json.NewDecoder(bytes.NewReader(req.Params))
	dec.DisallowUnknownFields()
	if err := dec.Decode(&params); err != nil {
		return nil, s.refuse(req.Method + " with " + err.Error())
	}
	return method(params)
}

type target struct {
	PaneID string `json:"pane_id"`
}

func (t target) id() string { return t.PaneID }

// paneParams are the parameters of a method that names a pane.
type paneParams interface{ id() string }

func onPane[P paneParams](s *StandIn, req request, method func(*pane, P) (*result, *failure)) (*result, *failure) {
	return with(s, req, func(params P) (*result, *failure) {
		if params.id() == "" {
			return nil, s.refuse(req.Method + " on the focused pane")
		}
		p := s.pane(params.id())
		if p == nil {
			return nil, &failure{"pane_not_found", "pane " + params.id() + " not found"}
		}
		return method(p, params)
	})
}

func (s *StandIn) listWorkspaces(struct{}) (*result, *failure) {
	res := &result{Type: "workspace_list", Workspaces: []workspaceInfo{}}
	for i := range s.workspaces {
		res.Workspaces = append(res.Workspaces, s.workspaceInfo(i))
	}
	return res, nil
}

func (s *StandIn) listPanes(struct{}) (*result, *failure) {
	res := &result{Type: "pane_list", Panes: []*paneInfo{}}
	for _, p := range s.panes {
		res.Panes = append(res.Panes, p.info())
	}
	return res, nil
}

func (s *StandIn) createWorkspace(params struct{ Label, Cwd string }) (*result, *failure) {
	s.counter++
	w := &workspace{id: "w" + number(s.counter), label: params.Label}
	p, err := s.addTab(w, "1", layoutNode{Cwd: params.Cwd})
	if err != nil {
		return nil, &failure{"workspace_create_failed", err.Error()}
	}
	s.workspaces = append(s.workspaces, w)
	return &result{
		Type: "workspace_created", Workspace: new(s.workspaceInfo(len(s.workspaces) - 1)), RootPane: p.info(),
		Tab: p.tabInfo(),
	}, nil
}

type layoutParams struct {
	place
	TabLabel string `json:"tab_label"`
	Root     layoutNode
}

// applyLayout always makes a new tab, and then closes the one that is named, if any.
func (s *StandIn) applyLayout(params layoutParams) (*result, *failure) {
	replaced := s.paneWhere(func(p *pane) bool { return p.tabID == params.TabID })
	i := slices.IndexFunc(s.workspaces, func(w *workspace) bool {
		return w.id == params.WorkspaceID || replaced != nil && w == replaced.workspace
	})
	switch {
	case params.place == place{}:
		return nil, s.refuse("layout.apply in the focused workspace")
	case params.TabID != "" && params.WorkspaceID != "":
		return nil, &failure{"invalid_target", "use either tab_id or workspace_id"}
	case params.TabID != "" && replaced == nil:
		return nil, &failure{"tab_not_found", "tab " + params.TabID + " not found"}
	case i < 0:
		return nil, &failure{"workspace_not_found", "workspace " + params.WorkspaceID + " not found"}
	case params.Root.Command != nil && len(params.Root.Command) == 0:
		return nil, &failure{"invalid_layout", "the command is empty"}
	}
	p, err := s.addTab(s.workspaces[i], params.TabLabel, params.Root)
	if err != nil {
		return nil, &failure{"layout_apply_failed", err.Error()}
	}
	if replaced != nil {
		replaced.term.kill()
		s.remove(replaced)
		s.emit(eventData{Type: "tab_closed", TabID: replaced.tabID, WorkspaceID: replaced.workspace.id})
	}
	params.Root.PaneID = p.id
	params.Root.Env = nil
	layout := &layoutInfo{place: p.place(), FocusedPaneID: p.id, Root: params.Root}
	return &result{Type: "layout_apply", Layout: layout}, nil
}

func getPane(p *pane, _ target) (*result, *failure) {
	return &result{Type: "pane_info", Pane: p.info()}, nil
}

func getProcess(p *pane, _ target) (*result, *failure) {
	return &result{Type: "pane_process_info", ProcessInfo: &processInfo{p.id, p.term.pid}}, nil
}

type readParams struct {
	target
	Source string
}

// readPane serves only the source that neither follows a viewer nor scrolls the agent.
func (s *StandIn) readPane(p *pane, params readParams) (*result, *failure) {
	if params.Source != "detection" {
		return nil, s.refuse("pane.read from " + params.Source)
	}
	return &result{Type: "pane_read", Read: &readInfo{
		place: p.place(), PaneID: p.id, Source: params.Source, Format: "text",
		Text: strings.TrimRight(p.term.text(), "\n") + "\n",
	}}, nil
}

type textParams struct {
	target
	Text string
}

func sendText(p *pane, params textParams) (*result, *failure) {
	if !p.term.queue(params.Text) {
		return nil, &failure{"pane_send_failed", "the queue is full"}
	}
	return okResult, nil
}

// closePane holds up every other call while the process dies.
func (s *StandIn) closePane(p *pane, _ target) (*result, *failure) {
	p.term.kill()
	s.emit(eventData{Type: "pane_closed", PaneID: p.id, WorkspaceID: p.workspace.id})
	workspaceToo := s.remove(p)
	if workspaceToo {
		s.emit(eventData{Type: "workspace_closed", WorkspaceID: p.workspace.id})
	}
	return okResult, nil
}
