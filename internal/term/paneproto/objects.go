package paneproto

import "github.com/belay/belay/internal/base/lazy"

// ValidName reports whether a session or pane may have this name, which is
// also that of a file.
func ValidName(name string) bool { return names().MatchString(name) && name != "." && name != ".." }

var names = lazy.Regexp(`^[A-Za-z0-9._-]{1,64}$`)

// Params holds the parameters of every method. The real daemon drops a request
// that has a null, so all are omitted when empty.
type Params struct {
	Session     string            `json:"session,omitempty"`
	PaneID      string            `json:"pane_id,omitempty"`
	Command     string            `json:"command,omitempty"`
	Argv        []string          `json:"argv,omitempty"`
	Env         map[string]string `json:"env,omitempty"`
	Cwd         string            `json:"cwd,omitempty"`
	Size        *Size             `json:"size,omitempty"`
	Cols        uint16            `json:"cols,omitempty"`
	Rows        uint16            `json:"rows,omitempty"`
	TimeoutMS   uint64            `json:"timeout_ms,omitempty"`
	Path        string            `json:"path,omitempty"`
	Policy      string            `json:"policy,omitempty"`
	RecordingID string            `json:"recording_id,omitempty"`
	TapID       string            `json:"tap_id,omitempty"`

	// Extensions.
	Data      []byte `json:"data,omitempty"`
	Record    string `json:"record,omitempty"`
	Exclusive bool   `json:"exclusive,omitempty"`
	TextOnly  bool   `json:"text_only,omitempty"`
}

// Size is a pane's size in cells.
type Size struct {
	Cols uint16 `json:"cols"`
	Rows uint16 `json:"rows"`
}

// Point is a cell, counted from 0.
type Point struct {
	X int `json:"x"`
	Y int `json:"y"`
}

// SessionResult answers session.attach and session.terminate.
type SessionResult struct {
	Session Session `json:"session"`
}

// Session describes a session and the process that hosts it.
type Session struct {
	Name          string `json:"name"`
	DaemonPID     int    `json:"daemon_pid"`
	DaemonAlive   bool   `json:"daemon_alive"`
	CommandCount  uint64 `json:"command_count"`
	State         string `json:"state"`
	ControlSocket string `json:"control_socket"`
	LogPath       string `json:"log_path"`
}

// PaneResult answers pane.create, pane.resize and pane.close.
type PaneResult struct {
	Pane Pane `json:"pane"`
}

// Pane describes a pane. Requests name it by its LocalID.
type Pane struct {
	PaneID     string `json:"pane_id"`
	Session    string `json:"session"`
	LocalID    string `json:"local_id"`
	State      string `json:"state"`
	Command    string `json:"command"`
	Dimensions Size   `json:"dimensions"`
	InputCount uint64 `json:"input_count"`

	// Extensions.
	PID       int `json:"pid,omitempty"`
	DaemonPID int `json:"daemon_pid,omitempty"`
}

// SendResult answers pane.send.
type SendResult struct {
	Session  string `json:"session"`
	PaneID   string `json:"pane_id,omitempty"`
	ExitCode int    `json:"exit_code"`
	Command  string `json:"command"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
}

// SnapshotResult answers pane.snapshot.
type SnapshotResult struct {
	Snapshot Snapshot `json:"snapshot"`
}

// Snapshot is a pane's screen. With text_only it has no Rendering.
type Snapshot struct {
	Schema      string  `json:"schema"`
	PaneID      string  `json:"pane_id"`
	Dimensions  Size    `json:"dimensions"`
	Cursor      Point   `json:"cursor"`
	Sequence    uint64  `json:"sequence"`
	VisibleText string  `json:"visible_text"`
	Process     Process `json:"process"`
	*Rendering
}

// SnapshotSchema is the Schema of every Snapshot.
const SnapshotSchema = "minimux.snapshot.v0.1.0"

// Process is the state of a pane's process.
type Process struct {
	Status   string `json:"status"`
	ExitCode *int   `json:"exit_code"`
}

// The values of Process.Status.
const (
	Running  = "running"
	Exited   = "exited"
	Signaled = "signaled"
)

// Rendering is the part of a Snapshot that goes beyond its text.
type Rendering struct {
	VisibleCells    []Cell `json:"visible_cells"`
	ScrollbackRange struct {
		First int `json:"first"`
		Last  int `json:"last"`
	} `json:"scrollback_range"`
	Attributes struct {
		Schema     string   `json:"schema"`
		CellFields []string `json:"cell_fields"`
	} `json:"attributes"`
	Recovery struct {
		State         string   `json:"state"`
		Notifications []string `json:"notifications"`
	} `json:"recovery"`
	Engine struct {
		Backend         string `json:"backend"`
		AlternateScreen bool   `json:"alternate_screen"`
	} `json:"vt_engine"`
}

// NewRendering returns a Rendering with no cells and the protocol's constants.
func NewRendering(backend string, alternate bool) *Rendering {
	r := &Rendering{VisibleCells: []Cell{}}
	r.Attributes.Schema = "sgr"
	r.Attributes.CellFields = []string{"fg", "bg", "bold", "underline", "inverse"}
	r.Recovery.State = "clean"
	r.Recovery.Notifications = []string{}
	r.Engine.Backend = backend
	r.Engine.AlternateScreen = alternate
	return r
}

// Cell is a cell that is not blank.
type Cell struct {
	Point
	Text  string `json:"text"`
	Attrs Attrs  `json:"attrs"`
}

// Attrs is how a Cell is drawn.
type Attrs struct {
	Fg        string `json:"fg"`
	Bg        string `json:"bg"`
	Bold      bool   `json:"bold"`
	Underline bool   `json:"underline"`
	Inverse   bool   `json:"inverse"`
}

// Colors names the eight basic colours.
var Colors = [...]string{"black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"}

// WaitResult answers agent.wait_idle.
type WaitResult struct {
	Session   string     `json:"session"`
	State     string     `json:"state"`
	Idle      bool       `json:"idle"`
	TimeoutMS uint64     `json:"timeout_ms"`
	Harness   string     `json:"harness"`
	ExitCode  *int       `json:"exit_code,omitempty"`
	Detail    WaitDetail `json:"detail"`
}

// WaitDetail says how a wait ended. Reason and Action are prose.
type WaitDetail struct {
	State     string `json:"state"`
	Harness   string `json:"harness"`
	Reason    string `json:"reason"`
	Action    string `json:"action"`
	TimeoutMS uint64 `json:"timeout_ms"`
	ExitCode  *int   `json:"exit_code,omitempty"`
}

// Waited answers a wait that ended in the state idle, exited, timeout or unknown.
func Waited(p Params, state string, exitCode *int) (WaitResult, error) {
	d := WaitDetail{State: state, Harness: "shell-generic", TimeoutMS: p.TimeoutMS, ExitCode: exitCode}
	d.Reason = "the wait ended as " + state
	d.Action = "take a snapshot"
	switch state {
	case "timeout":
		return WaitResult{}, Refuse(WaitIdleTimeout, d)
	case "unknown":
		return WaitResult{}, Refuse(WaitIdleUnknown, d)
	}
	return WaitResult{
		Session: p.Session, State: state, Idle: state == "idle",
		TimeoutMS: p.TimeoutMS, Harness: d.Harness, ExitCode: exitCode, Detail: d,
	}, nil
}

// Recording answers record.start and record.stop.
type Recording struct {
	Session       string  `json:"session"`
	RecordingID   string  `json:"recording_id"`
	PaneID        *string `json:"pane_id"`
	Path          string  `json:"path"`
	State         string  `json:"state,omitempty"`
	Format        string  `json:"format,omitempty"`
	Policy        string  `json:"disk_full_policy,omitempty"`
	FileMode      string  `json:"file_mode_octal,omitempty"`
	DirectoryMode string  `json:"directory_mode_octal,omitempty"`
	Directory     string  `json:"directory,omitempty"`
}

// Tap answers tap.open and tap.close.
type Tap struct {
	Session      string       `json:"session"`
	TapID        string       `json:"tap_id"`
	PaneID       string       `json:"pane_id"`
	State        string       `json:"state,omitempty"`
	BackPressure BackPressure `json:"back_pressure,omitzero"`
	Events       []Event      `json:"events"`
}

// BackPressure says what becomes of a tap that is not read.
type BackPressure struct {
	MaxPendingEvents int    `json:"max_pending_events"`
	Local            string `json:"local"`
	Remote           string `json:"remote"`
	Ordering         string `json:"ordering"`
}

// Event is a piece of a pane's output.
type Event struct {
	Seq     uint64 `json:"seq"`
	Kind    string `json:"kind"`
	Session string `json:"session"`
	PaneID  string `json:"pane_id,omitempty"`
	Bytes   string `json:"bytes"`
}

// The values of Event.Kind. A Gap, which is an extension, stands for events that were dropped.
const (
	Output = "pty_output"
	Gap    = "gap"
)
