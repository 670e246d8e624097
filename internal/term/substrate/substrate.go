// Package substrate picks the adapter for a substrate, which is the terminal back end that hosts an agent's pane.
package substrate

import (
	"fmt"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/adapters/herdr"
	"github.com/belay/belay/adapters/minimux"
	"github.com/belay/belay/adapters/plain"
	"github.com/belay/belay/adapters/tmux"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
)

// Own are the substrates whose server belay starts, and so must end.
var Own = []spec.Substrate{{Name: "tmux"}, {Name: "builtin"}, {Name: "minimux"}}

// New returns an adapter, and starts nothing. executable is the path of the belay binary.
func New(s spec.Substrate, dir statedir.Dir, executable string) (adapters.Adapter, error) {
	switch private := dir.Substrate(s.Name); s.Name {
	case "tmux":
		return tmux.New(tmux.Config{Program: s.Program, Dir: private, Socket: s.Socket}), nil
	case "builtin":
		return minimux.NewBuiltin(private, []string{executable, api.PaneHostCommand, private}), nil
	case "minimux":
		return minimux.New(s.Program, private), nil
	case "herdr":
		return herdr.New(herdr.Config{Socket: s.Socket}), nil
	case spec.Plain:
		return plain.New(plain.Config{}), nil
	}
	return nil, fmt.Errorf("unknown substrate %q", s.Name)
}
