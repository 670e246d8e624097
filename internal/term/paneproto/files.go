package paneproto

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// HostDir is the builtin host's directory.
type HostDir string

// Socket is where the host listens.
func (d HostDir) Socket() string { return filepath.Join(string(d), "mux.sock") }

// Lock is held by the host while it lives.
func (d HostDir) Lock() string { return filepath.Join(string(d), "mux.lock") }

// Log takes the host's stderr.
func (d HostDir) Log() string { return filepath.Join(string(d), "mux.log") }

// Session is the directory of a session's journals.
func (d HostDir) Session(name string) string { return filepath.Join(string(d), "sessions", name) }

// Journal holds a pane's latest screens, one text-only [Snapshot] a line.
func (d HostDir) Journal(session, pane string) string {
	return filepath.Join(d.Session(session), pane+".ndjson")
}

// LastScreen returns the last whole entry of a pane's journal, or fs.ErrNotExist.
func (d HostDir) LastScreen(session, pane string) (Snapshot, error) {
	data, err := os.ReadFile(d.Journal(session, pane))
	if err != nil {
		return Snapshot{}, err
	}
	for _, line := range slices.Backward(bytes.Split(data, []byte("\n"))) {
		var s Snapshot
		if json.Unmarshal(line, &s) == nil {
			return s, nil
		}
	}
	return Snapshot{}, fmt.Errorf("the journal has no screen: %w", fs.ErrNotExist)
}
