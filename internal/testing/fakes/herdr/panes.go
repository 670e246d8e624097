package herdr

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
)

type workspace struct {
	id, label string
	counter   int // of its tabs and panes
}

// pane is alone in its tab, since belay makes no splits.
type pane struct {
	id, label       string
	tabID, tabLabel string
	terminalID      string
	oldIDs          []string // from before it was moved
	workspace       *workspace
	term            *terminal
	sidebar         sidebar
	handedOff       bool
}

// number writes a counter as herdr does, which is not in decimal.
func number(n int) string {
	const digits = "123456789ABCDEFGHJKMNPQRSTVWXYZ0"
	if n == 0 {
		return ""
	}
	return number((n-1)/len(digits)) + string(digits[(n-1)%len(digits)])
}

func (s *StandIn) pane(id string) *pane {
	return s.paneWhere(func(p *pane) bool { return p.id == id || slices.Contains(p.oldIDs, id) })
}

func (s *StandIn) paneWhere(match func(*pane) bool) *pane {
	if i := slices.IndexFunc(s.panes, match); i >= 0 {
		return s.panes[i]
	}
	return nil
}

// enter gives the pane a new tab in a workspace.
func (p *pane) enter(w *workspace, tabLabel string) {
	w.counter++
	p.id, p.tabID = w.id+":p"+number(w.counter), w.id+":t"+number(w.counter)
	p.workspace, p.tabLabel = w, tabLabel
}

func (s *StandIn) addTab(w *workspace, label string, node layoutNode) (*pane, error) {
	p := &pane{label: node.Label}
	p.enter(w, label)
	if err := s.spawn(p, node); err != nil {
		return nil, err
	}
	s.panes = append(s.panes, p)
	return p, nil
}

// spawn starts a pane's process: a shell if there is no command, and in the home folder if cwd is not a directory.
func (s *StandIn) spawn(p *pane, node layoutNode) error {
	if node.Command == nil {
		node.Command = []string{"/bin/sh"}
	}
	cmd := exec.Command(node.Command[0], node.Command[1:]...)
	cmd.Dir = s.home
	if info, err := os.Stat(node.Cwd); err == nil && info.IsDir() {
		cmd.Dir = node.Cwd
	}
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.home, "TERM=xterm-256color", "COLORTERM=truecolor"}
	for name, value := range node.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Env = append(cmd.Env, "HERDR_ENV=1", "HERDR_SOCKET_PATH="+s.socket,
		"HERDR_WORKSPACE_ID="+p.workspace.id, "HERDR_TAB_ID="+p.tabID, "HERDR_PANE_ID="+p.id)
	term, err := s.startTerminal(cmd)
	if err != nil {
		return err
	}
	s.terminals++
	p.term = term
	p.terminalID = "term_" + strconv.FormatInt(int64(s.terminals), 16)
	return nil
}

func (s *StandIn) becomeShell(p *pane) {
	p.handedOff, p.oldIDs = false, nil
	p.sidebar = sidebar{}
	if err := s.spawn(p, layoutNode{}); err != nil {
		s.t.Errorf("cannot restore pane %s as a shell: %v", p.id, err)
	}
}

// remove drops the pane, and its workspace if that is left empty.
func (s *StandIn) remove(p *pane) (workspaceToo bool) {
	s.panes = slices.DeleteFunc(s.panes, func(o *pane) bool { return o == p })
	if s.paneWhere(func(o *pane) bool { return o.workspace == p.workspace }) != nil {
		return false
	}
	s.workspaces = slices.DeleteFunc(s.workspaces, func(w *workspace) bool { return w == p.workspace })
	return true
}

func (s *StandIn) processEnded(t *terminal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch p := s.paneWhere(func(p *pane) bool { return p.term == t }); {
	case p == nil: // closed, or restored as a shell
	case s.killed: // the pane stays in the saved session
	case p.handedOff:
		s.becomeShell(p)
	default:
		s.remove(p)
		s.emit(eventData{Type: "pane_exited", PaneID: p.id, WorkspaceID: p.workspace.id})
	}
}
