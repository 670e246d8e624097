// Package statedir names the files of a state directory, and makes its folders.
package statedir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/crypt"
	"github.com/belay/belay/internal/store/trace"
)

// Dir is a state directory's absolute path.
type Dir string

// Default returns $BELAY_STATE, or else belay under $XDG_STATE_HOME.
func Default() (Dir, error) {
	path := os.Getenv("BELAY_STATE")
	if xdg := os.Getenv("XDG_STATE_HOME"); path == "" && filepath.IsAbs(xdg) {
		path = filepath.Join(xdg, "belay")
	}
	if path == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", hint.With(fmt.Errorf("cannot find the state directory: %w", err), "set BELAY_STATE")
		}
		path = filepath.Join(home, ".local", "state", "belay")
	}
	path, err := filepath.Abs(path)
	return Dir(path), err
}

func (d Dir) join(elem ...string) string {
	return filepath.Join(append([]string{string(d)}, elem...)...)
}

// Socket is where the supervisor listens.
func (d Dir) Socket() string { return d.join("supervisor.sock") }

// Lock is held by the supervisor for its whole life.
func (d Dir) Lock() string { return d.join("supervisor.lock") }

// StartLock is held by whoever is starting a supervisor.
func (d Dir) StartLock() string { return d.join("start.lock") }

// Log is the supervisor's standard error.
func (d Dir) Log() string { return d.join("supervisor.log") }

// ShutdownMark exists from the start of a shutdown until an operator starts a supervisor.
func (d Dir) ShutdownMark() string { return d.join("shutdown") }

// Notify says where notifications go.
func (d Dir) Notify() string { return d.join("notify.json") }

// NotifyFailure is the last notification that did not arrive.
func (d Dir) NotifyFailure() string { return d.join("notify-failure.json") }

// Retention holds the saved limits on traces and recordings.
func (d Dir) Retention() string { return d.join("retention.json") }

// PruneMark has the time at which they were last applied.
func (d Dir) PruneMark() string { return d.join("pruned") }

// Leases holds those of belay lock.
func (d Dir) Leases() string { return d.join("leases.json") }

// Tools holds the references of belay tool.
func (d Dir) Tools() string { return d.join("tools.json") }

// HubStore is the embedded hub's database.
func (d Dir) HubStore() string { return d.join("hub.db") }

// HubSocket is where the embedded hub listens.
func (d Dir) HubSocket() string { return d.join("hub.sock") }

// SigningKey signs the receipts of runs that bring no key of their own.
func (d Dir) SigningKey() string { return d.join("signing.key") }

// Keyring says where the keys of traces and recordings are.
func (d Dir) Keyring() crypt.Keyring { return crypt.Keyring(d.join("encryption.json")) }

// StoreLock is held while they are being encrypted or decrypted.
func (d Dir) StoreLock() string { return d.join("store.lock") }

// Digests remembers those of large programs.
func (d Dir) Digests() string { return d.join("digests") }

// Repos records where agents could write, and what repositories held when none could.
func (d Dir) Repos() string { return d.join("repos") }

// Handoffs holds briefings that were written to files.
func (d Dir) Handoffs() string { return d.join("handoffs") }

// Substrate is a substrate's private folder.
func (d Dir) Substrate(name string) string { return d.join("substrates", name) }

// Participant is where an identity from outside keeps its place in its inbox
// and its idempotency keys, whatever name it runs under.
func (d Dir) Participant(agentID string) string { return d.join("participants", agentID) }

// Spread records the other hosts of the team whose file is at a path.
func (d Dir) Spread(team string) string {
	return d.join("teams", fmt.Sprintf("%.8x.json", sha256.Sum256([]byte(team))))
}

// Lent holds the identities, on this machine's hub, of a team's agents on other hosts.
func (d Dir) Lent(key string) string { return d.join("teams", key) }

// Guests holds their copies on such a host, and the socket that leads back to that hub.
func (d Dir) Guests(key string) string { return d.join("guests", key) }

// AllAgents holds the agents' folders.
func (d Dir) AllAgents() string { return d.join("agents") }

// Agent returns the folder of an agent whose name has passed CheckName.
func (d Dir) Agent(name string) Agent { return Agent(d.join("agents", name)) }

// Agents lists the agents' folders.
func (d Dir) Agents() ([]Agent, error) {
	entries, err := os.ReadDir(d.AllAgents())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var all []Agent
	for _, e := range entries {
		if e.IsDir() && spec.CheckName(e.Name()) == nil {
			all = append(all, d.Agent(e.Name()))
		}
	}
	return all, err
}

// Agent is an agent's folder.
type Agent string

// Name is the agent's name.
func (a Agent) Name() string { return filepath.Base(string(a)) }

// State is the directory that the agent belongs to.
func (a Agent) State() Dir { return Dir(filepath.Dir(filepath.Dir(string(a)))) }

// Home is the agent's private home.
func (a Agent) Home() string { return filepath.Join(string(a), "home") }

// Identity is the agent's participant home on the embedded hub.
func (a Agent) Identity() string { return filepath.Join(string(a), "identity") }

// HubFromIdentity is the embedded hub's URL in an Identity. It is relative, so
// that a state directory can be moved.
const HubFromIdentity = "unix:../../../hub.sock"

// Secrets holds the values of the agent's variables.
func (a Agent) Secrets() string { return filepath.Join(string(a), "secrets.json") }

// Cursor holds how far the agent's inbox is known to be free of stops.
func (a Agent) Cursor() string { return filepath.Join(string(a), "inbox.json") }

// Run returns the folder of one generation.
func (a Agent) Run(generation int) Run {
	return Run(filepath.Join(string(a), "runs", strconv.Itoa(generation)))
}

// Runs lists the agent's runs, oldest first.
func (a Agent) Runs() ([]Run, error) {
	entries, err := os.ReadDir(filepath.Join(string(a), "runs"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var all []Run
	for _, e := range entries {
		if n, err := strconv.Atoi(e.Name()); err == nil && n > 0 {
			all = append(all, a.Run(n))
		}
	}
	slices.SortFunc(all, func(a, b Run) int { return a.Generation() - b.Generation() })
	return all, err
}

// Latest returns the agent's last run, or "" if it has none.
func (a Agent) Latest() (Run, error) {
	runs, err := a.Runs()
	if len(runs) == 0 {
		return "", err
	}
	return runs[len(runs)-1], err
}

// Run is a run's folder, which also holds its trace.
type Run string

// Agent is the agent that the run belongs to.
func (r Run) Agent() Agent { return Agent(filepath.Dir(filepath.Dir(string(r)))) }

// Generation counts the agent's runs from 1.
func (r Run) Generation() int {
	n, _ := strconv.Atoi(filepath.Base(string(r)))
	return n
}

// Keyring is that of the run's state directory.
func (r Run) Keyring() crypt.Keyring { return r.Agent().State().Keyring() }

// Lock is held by the one process that may write the run's trace.
func (r Run) Lock() string { return filepath.Join(string(r), "lock") }

// Recipe is the captured recipe.
func (r Run) Recipe() string { return filepath.Join(string(r), "recipe.json") }

// Session is the write-ahead record of a session that may be open.
func (r Run) Session() string { return filepath.Join(string(r), "session.json") }

// Screen is the last screen of an ended run.
func (r Run) Screen() string { return filepath.Join(string(r), "screen.json") }

// Recording is the asciicast that the keeper writes.
func (r Run) Recording() string { return filepath.Join(string(r), "recording", "pane.cast") }

// Alerted names the run's last notification.
func (r Run) Alerted() string { return filepath.Join(string(r), "alerted") }

// Survey holds the state of the files outside the write scope, until the closing receipt is written.
func (r Run) Survey() string { return filepath.Join(string(r), "survey.gob") }

// Outset holds what git tracked and ignored at the start, until the next run.
func (r Run) Outset() string { return filepath.Join(string(r), "outset.gob") }

// ToolFiles holds the files that the operator's tools obey as they were at the start, until the end.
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

// Held exists once an operator has asked for the run's end. It is empty, so a full disk takes it.
func (r Run) Held() string { return filepath.Join(string(r), "held") }

// Temp is the agent's temp directory where it cannot have a file system of its own.
func (r Run) Temp() string { return filepath.Join(string(r), "tmp") }

// Log is the standard error of the keeper and init.
func (r Run) Log() string { return filepath.Join(string(r), "keeper.log") }
