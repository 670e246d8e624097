package spec

import "strings"

// Substrate says where a run's pane is.
type Substrate struct {
	Name string `json:"name"`
	// Program is the path of tmux or minimux.
	Program string `json:"program,omitempty"`
	// Socket is that of a server of the user's own.
	Socket string `json:"socket,omitempty"`
}

// Private means that belay starts the server, and so must end it.
func (s Substrate) Private() bool { return s.Socket == "" && s.Name != Plain }

// String is the substrate as a Spec names it.
func (s Substrate) String() string { return strings.TrimSuffix(s.Name+":"+s.Socket, ":") }

// Plain is the name of the substrate that is the caller's own terminal or pipes.
const Plain = "plain"

// Hosting are the names that a Spec may give to a substrate with panes.
var Hosting = []string{"auto", "tmux", "builtin", "herdr", "minimux"}
