package spec

import "strings"

// Substrate says where a run's pane is.
type Substrate struct {
	Name string `json:"name"`
	// Program is the path of tmux or minimux.
	Program string `json:"program,omitempty"`
	// Socket is set if the user runs the server.
	Socket string `json:"socket,omitempty"`
}

// Private reports whether belay starts the server, and so must end it.
func (s Substrate) Private() bool { return s.Socket == "" && s.Name != Plain }

// String returns the substrate as a Request names it.
func (s Substrate) String() string { return strings.TrimSuffix(s.Name+":"+s.Socket, ":") }

// Plain is the name of the substrate that is the caller's own terminal or pipes.
const Plain = "plain"

// Hosting lists the names that a Request may give for a substrate with panes.
var Hosting = []string{"auto", "tmux", "builtin", "herdr", "minimux"}
