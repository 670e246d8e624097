package herdr

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/testing/testenv"
)

// Variable names the binary of a real herdr. It is never taken from PATH.
const Variable = "BELAY_TEST_HERDR"

// Server is a herdr, as its user works it. It ends with its test, and so do its panes.
type Server struct {
	// Socket is the path of the API socket.
	Socket string
	// StandIn is nil for the real herdr.
	StandIn *StandIn

	t    testing.TB
	host host
}

// host is what cannot be done through the socket alone.
type host interface {
	restart()
	handoff()
	kill()
}

// Start starts a headless server, which has no workspace yet.
func Start(t testing.TB) *Server {
	t.Helper()
	if program := os.Getenv(Variable); program != "" {
		return startReal(t, program)
	}
	return StartStandIn(t)
}

// Restart ends every process, and brings each pane back as a shell with the same id and label.
func (s *Server) Restart() { s.host.restart() }

// Handoff passes the panes to a new server. Their processes are kept, but one that ends afterwards
// is replaced by a shell, with no event. The sidebar, and the old ids of moved panes, are lost.
func (s *Server) Handoff() { s.host.handoff() }

// Kill ends the server as SIGKILL does.
func (s *Server) Kill() { s.host.kill() }

// NewWorkspace makes a workspace that holds a shell, and returns its id.
func (s *Server) NewWorkspace(label string) string {
	return s.must("workspace.create", map[string]string{"label": label}).Workspace.WorkspaceID
}

// Move puts a pane in a new tab of another workspace.
func (s *Server) Move(paneID, workspaceID, tabLabel string) {
	s.must("pane.move", moveParams{target{paneID}, destination{"new_tab", workspaceID, tabLabel}})
}

// ClosePane closes a pane.
func (s *Server) ClosePane(paneID string) { s.must("pane.close", target{paneID}) }

// CloseTab closes the tab that holds a pane.
func (s *Server) CloseTab(paneID string) {
	s.must("tab.close", tabParams{TabID: s.must("pane.get", target{paneID}).Pane.TabID})
}

// Screen returns the text of a pane.
func (s *Server) Screen(paneID string) string {
	return s.must("pane.read", map[string]string{"pane_id": paneID, "source": "detection"}).Read.Text
}

// Pane is what a person sees of a pane in herdr's sidebar.
type Pane struct {
	ID, Workspace, Tab string
	// Agent is the name shown. Status is herdr's status, and State is the word shown for it.
	Agent, Status, State string
}

// Panes lists the panes.
func (s *Server) Panes() (panes []Pane) {
	workspaces := map[string]string{}
	for _, w := range s.must("workspace.list", struct{}{}).Workspaces {
		workspaces[w.WorkspaceID] = w.Label
	}
	for _, p := range s.must("pane.list", struct{}{}).Panes {
		tab, _, err := call(s.Socket, "tab.get", tabParams{TabID: p.TabID})
		if err != nil { // it has just closed
			continue
		}
		panes = append(panes, Pane{
			ID: p.PaneID, Workspace: workspaces[p.WorkspaceID], Tab: tab.Tab.Label,
			Agent: p.DisplayAgent, Status: p.AgentStatus, State: cmp.Or(p.StateLabels[p.AgentStatus], p.AgentStatus),
		})
	}
	return panes
}

func (s *Server) must(method string, params any) *result {
	s.t.Helper()
	res, _, err := call(s.Socket, method, params)
	if err != nil {
		s.t.Fatalf("cannot call %s: %v", method, err)
	}
	return res
}

// call makes one request, and also tells which process answered.
func call(socket, method string, params any) (res *result, pid int, err error) {
	encoded, err := json.Marshal(params)
	if err != nil {
		return nil, 0, err
	}
	conn, err := unixsock.Dial(context.Background(), socket)
	if err != nil {
		return nil, 0, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(testenv.Patience))
	if err := json.NewEncoder(conn).Encode(request{ID: new("test"), Method: method, Params: encoded}); err != nil {
		return nil, 0, err
	}
	var reply response
	if err := json.NewDecoder(conn).Decode(&reply); err != nil {
		return nil, 0, err
	}
	if reply.Error != nil {
		return nil, 0, fmt.Errorf("%s (%s)", reply.Error.Message, reply.Error.Code)
	}
	pid, err = unixsock.Peer(conn)
	return reply.Result, pid, err
}
