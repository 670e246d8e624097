package run

import (
	"fmt"
	"slices"
	"time"
)

// A Port is one of the agent's ports that the operator has published.
type Port struct {
	// Port is the number inside the sandbox, and Local the number on the operator's loopback.
	Port  uint16 `json:"port"`
	Local uint16 `json:"local"`
	URL   string `json:"url"`
	// On names the operator's machine, if that is not the run's host.
	On string `json:"on,omitempty"`
}

// NewPort returns a Port with its URL.
func NewPort(port, local uint16, on string) Port {
	return Port{Port: port, Local: local, URL: fmt.Sprintf("http://127.0.0.1:%d", local), On: on}
}

func (p Port) String() string {
	if p.On != "" {
		return fmt.Sprintf("%d at %s on %s", p.Port, p.URL, p.On)
	}
	return fmt.Sprintf("%d at %s", p.Port, p.URL)
}

// PortOpened says that the operator has published a port.
type PortOpened struct{ Port }

func (PortOpened) kind() string { return "port" }

func (e PortOpened) apply(f *Facts, _ time.Time) error {
	f.Ports = append(slices.Clip(f.Ports), e.Port)
	return nil
}

// PortClosed says that a port which was published on another machine has lost its link.
// The end of the run closes every port, with no such event.
type PortClosed struct{ Port }

func (PortClosed) kind() string { return "port_closed" }

func (e PortClosed) apply(f *Facts, _ time.Time) error {
	if i := slices.Index(f.Ports, e.Port); i >= 0 {
		f.Ports = slices.Delete(slices.Clone(f.Ports), i, i+1)
	}
	return nil
}

// Exec is a command that the operator ran in the sandbox.
type Exec struct {
	// Number counts the run's commands from 1.
	Number int `json:"number"`
	// Command is its command line, shortened and with no secret. It is empty for a shell.
	Command  string `json:"command,omitempty"`
	Terminal bool   `json:"terminal,omitempty"`
	// ExitCode is nil if no end was seen.
	ExitCode *int `json:"exit_code,omitempty"`
}

func (e Exec) String() string {
	if e.Command == "" {
		return "a shell"
	}
	return e.Command
}

// ExecStarted is written before the command starts.
type ExecStarted struct{ Exec }

func (ExecStarted) kind() string { return "exec" }

func (ExecStarted) apply(*Facts, time.Time) error { return nil }

// ExecEnded says how the command with that Number ended, or why it did not start.
type ExecEnded struct {
	Number   int    `json:"number"`
	ExitCode *int   `json:"exit_code,omitempty"`
	Error    string `json:"error,omitempty"`
}

func (ExecEnded) kind() string { return "exec_ended" }

func (ExecEnded) apply(*Facts, time.Time) error { return nil }
