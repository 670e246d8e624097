package statedir

import (
	"path/filepath"
	"strconv"

	"github.com/belay/belay/internal/store/crypt"
	"github.com/belay/belay/internal/store/trace"
)

// Run is a run's folder, which also holds its trace.
type Run string

// Agent is the agent that the run belongs to.
func (r Run) Agent() Agent { return Agent(filepath.Dir(filepath.Dir(string(r)))) }

// Generation counts the agent's runs from 1.
func (r Run) Generation() int {
	n, _ := strconv.Atoi(filepath.Base(string(r)))
	return n
}

// Keyring is the keyring of the run's state directory.
func (r Run) Keyring() crypt.Keyring { return r.Agent().State().Keyring() }

// Lock is held by the one process that may write the run's trace.
func (r Run) Lock() string { return filepath.Join(string(r), "lock") }

// Socket is where a live run's keeper takes the operator's commands and ports.
func (r Run) Socket() string { return filepath.Join(string(r), "keeper.sock") }

// Recipe holds the run's launch settings.
func (r Run) Recipe() string { return filepath.Join(string(r), "recipe.json") }

// Session is the write-ahead record of a session that may be open.
func (r Run) Session() string { return filepath.Join(string(r), "session.json") }

// Screen is the last screen of an ended run.
func (r Run) Screen() string { return filepath.Join(string(r), "screen.json") }

// Recording is the asciicast that the keeper writes.
func (r Run) Recording() string { return filepath.Join(string(r), "recording", "pane.cast") }

// Alerted names the run's last notification.
func (r Run) Alerted() string { return filepath.Join(string(r), "alerted") }

// AlertedTurn holds the number of the last turn that was considered for a notification.
func (r Run) AlertedTurn() string { return filepath.Join(string(r), "alerted-turn") }

// ReadTurn holds the number of the last turn that the operator has looked at.
func (r Run) ReadTurn() string { return filepath.Join(string(r), "read-turn") }

// Survey holds the state of the files outside the write scope, until the closing receipt is written.
func (r Run) Survey() string { return filepath.Join(string(r), "survey.gob") }

// StartingTree holds what git tracked and ignored when the run started. It is kept until the next run.
func (r Run) StartingTree() string { return filepath.Join(string(r), "starting-tree.gob") }

// ToolFiles holds the files that the operator's tools obey, as they were when the run started. It is kept until
// the run ends.
func (r Run) ToolFiles() string { return filepath.Join(string(r), "tool-files") }

// BootReceipt is the signed record of the run's start.
func (r Run) BootReceipt() string { return filepath.Join(string(r), "boot-receipt.json") }

// ClosingReceipt is the signed record of its end.
func (r Run) ClosingReceipt() string { return filepath.Join(string(r), "closing-receipt.json") }

// Checkpoint is the signed record of what has been pruned.
func (r Run) Checkpoint() string { return filepath.Join(string(r), trace.CheckpointName) }

// Artifacts holds copies of the declared artifacts, as they were at the end.
func (r Run) Artifacts() string { return filepath.Join(string(r), "artifacts") }

// Cleared exists once an ended run's pane and temp directory are gone.
func (r Run) Cleared() string { return filepath.Join(string(r), "cleared") }

// Held exists once an operator has asked to end the run. It is empty, so it can be created on a full disk.
func (r Run) Held() string { return filepath.Join(string(r), "held") }

// Temp is the agent's temp directory where it cannot have a file system of its own.
func (r Run) Temp() string { return filepath.Join(string(r), "tmp") }

// Log is the standard error of the keeper and init.
func (r Run) Log() string { return filepath.Join(string(r), "keeper.log") }
