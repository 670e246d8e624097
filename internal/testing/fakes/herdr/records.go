package herdr

// result is every kind of result, told apart by Type.
type result struct {
	Type        string          `json:"type"`
	Version     string          `json:"version,omitempty"`
	Protocol    int             `json:"protocol,omitempty"`
	Workspace   *workspaceInfo  `json:"workspace,omitempty"`
	Workspaces  []workspaceInfo `json:"workspaces,omitzero"`
	Tab         *tabInfo        `json:"tab,omitempty"`
	RootPane    *paneInfo       `json:"root_pane,omitempty"`
	Pane        *paneInfo       `json:"pane,omitempty"`
	Panes       []*paneInfo     `json:"panes,omitzero"`
	Layout      *layoutInfo     `json:"layout,omitempty"`
	ProcessInfo *processInfo    `json:"process_info,omitempty"`
	Read        *readInfo       `json:"read,omitempty"`

	subscribed []string
}

var okResult = &result{Type: "ok"}

// place is where a pane or a tab is.
type place struct {
	WorkspaceID string `json:"workspace_id"`
	TabID       string `json:"tab_id"`
}

// row is what a workspace and a tab both have.
type row struct {
	Number      int    `json:"number"`
	Label       string `json:"label"`
	Focused     bool   `json:"focused"`
	PaneCount   int    `json:"pane_count"`
	AgentStatus string `json:"agent_status"`
}

type workspaceInfo struct {
	row
	WorkspaceID string `json:"workspace_id"`
	TabCount    int    `json:"tab_count"`
	ActiveTabID string `json:"active_tab_id"`
}

type tabInfo struct {
	place
	row
}

type paneInfo struct {
	place
	PaneID       string            `json:"pane_id"`
	TerminalID   string            `json:"terminal_id"`
	Focused      bool              `json:"focused"`
	AgentStatus  string            `json:"agent_status"`
	Revision     int               `json:"revision"`
	Label        string            `json:"label,omitempty"`
	Agent        string            `json:"agent,omitempty"`
	DisplayAgent string            `json:"display_agent,omitempty"`
	StateLabels  map[string]string `json:"state_labels,omitempty"`
}

type layoutInfo struct {
	place
	Zoomed        bool       `json:"zoomed"`
	FocusedPaneID string     `json:"focused_pane_id"`
	Root          layoutNode `json:"root"`
}

type layoutNode struct {
	Type    string            `json:"type"`
	PaneID  string            `json:"pane_id,omitempty"`
	Label   string            `json:"label,omitempty"`
	Cwd     string            `json:"cwd,omitempty"`
	Command []string          `json:"command,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
}

type processInfo struct {
	PaneID   string `json:"pane_id"`
	ShellPID int    `json:"shell_pid"`
}

type readInfo struct {
	place
	PaneID    string `json:"pane_id"`
	Source    string `json:"source"`
	Format    string `json:"format"`
	Text      string `json:"text"`
	Revision  int    `json:"revision"` // always 0
	Truncated bool   `json:"truncated"`
}

func (p *pane) place() place { return place{p.workspace.id, p.tabID} }

func (p *pane) tabInfo() *tabInfo {
	return &tabInfo{p.place(), row{Number: 1, Label: p.tabLabel, PaneCount: 1, AgentStatus: p.sidebar.status()}}
}

func (p *pane) info() *paneInfo {
	return &paneInfo{
		place: p.place(), PaneID: p.id, TerminalID: p.terminalID, Label: p.label, AgentStatus: p.sidebar.status(),
		Agent: p.sidebar.agent, DisplayAgent: p.sidebar.displayAgent, StateLabels: p.sidebar.stateLabels,
	}
}

func (s *StandIn) workspaceInfo(index int) workspaceInfo {
	w := s.workspaces[index]
	info := workspaceInfo{WorkspaceID: w.id, row: row{Number: index + 1, Label: w.label, AgentStatus: "unknown"}}
	for _, p := range s.panes {
		if p.workspace == w {
			info.PaneCount++
			info.TabCount++
			info.ActiveTabID = p.tabID
		}
	}
	return info
}
