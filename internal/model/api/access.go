package api

import (
	"fmt"
	"slices"
	"syscall"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/run"
)

// The types in this file are sent on a keeper's own socket, which only the operator's commands use. A connection
// carries one AccessRequest, which has one field set. Each answer is an AccessReply.

// AccessRequest asks a keeper for a way into its sandbox.
type AccessRequest struct {
	// Exec is answered with the command's streams, and then with its exit. Until then the client may send Signal.
	// If the connection ends, the command is killed.
	Exec   *ExecRequest   `json:"exec,omitempty"`
	Signal syscall.Signal `json:"signal,omitempty"`
	// Publish is answered with the Publication. The keeper listens until the run ends.
	Publish *PortRequest `json:"publish,omitempty"`
	// Check is answered with a Publication that has only the Notes.
	Check uint16 `json:"check,omitempty"`
	// Hold puts a port that another machine listens for on record, while the connection lasts.
	Hold *run.Port `json:"hold,omitempty"`
	// Dial is answered with a connection to the agent's server on that port.
	Dial uint16 `json:"dial,omitempty"`
	// KeyModes is answered with the keyboard modes that the agent wants, now and after each change.
	KeyModes bool `json:"key_modes,omitempty"`
}

// ExecRequest is a command to run in a sandbox.
type ExecRequest struct {
	// Args are bytes, because JSON would alter text that is not UTF-8. None means a shell.
	Args [][]byte `json:"args"`
	// Terminal asks for a PTY in place of pipes.
	Terminal *ExecTerminal `json:"terminal,omitempty"`
}

// ExecTerminal describes the operator's terminal.
type ExecTerminal struct {
	Cols uint16 `json:"cols"`
	Rows uint16 `json:"rows"`
	// Name is its TERM.
	Name string `json:"name,omitempty"`
}

// PortRequest asks for an agent's port to be published.
type PortRequest struct {
	Port uint16 `json:"port"`
	// Local, if not zero, is the only number that will do on the operator's loopback.
	Local uint16 `json:"local,omitempty"`
	// Avoid are numbers that belay must not choose by itself.
	Avoid []uint16 `json:"avoid,omitempty"`
}

// MetBy reports whether a port that is already published will do.
func (r PortRequest) MetBy(p run.Port) bool {
	return p.Port == r.Port && (r.Local == 0 || r.Local == p.Local)
}

// Choices returns the local numbers to try, in order. Zero stands for any free one.
func (r PortRequest) Choices() []uint16 {
	switch {
	case r.Local != 0:
		return []uint16{r.Local}
	case slices.Contains(r.Avoid, r.Port):
		return []uint16{0}
	}
	return []uint16{r.Port, 0}
}

// ListenError explains that none of the Choices could be had.
func (r PortRequest) ListenError(cause error) error {
	if r.Local == 0 {
		return fmt.Errorf("cannot listen on a local port: %w", cause)
	}
	return hint.With(fmt.Errorf("cannot listen on local port %d: %w", r.Local, cause),
		"leave --local out, and belay picks a free port")
}

// A Publication is a published port.
type Publication struct {
	run.Port
	// Notes say what the operator might not expect, such as that no server listens yet.
	Notes []string `json:"notes,omitempty"`
}

// AccessReply is a keeper's answer to an AccessRequest.
type AccessReply struct {
	Error string `json:"error,omitempty"`
	Hint  string `json:"hint,omitempty"`

	Publication Publication `json:"publication,omitzero"`
	ExitCode    int         `json:"exit_code,omitempty"`
	// RunEnded means that the command was killed with the run.
	RunEnded bool `json:"run_ended,omitempty"`
	// KeyModes holds the escape sequences that put a terminal in those modes. It is empty for none.
	KeyModes string `json:"key_modes,omitempty"`
}
