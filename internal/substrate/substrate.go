// Package substrate picks the adapter for a recipe's substrate.
package substrate

import (
	"fmt"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/adapters/herdr"
	"github.com/belay/belay/adapters/minimux"
	"github.com/belay/belay/adapters/plain"
	"github.com/belay/belay/adapters/tmux"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/recipe"
	"github.com/belay/belay/internal/state"
)

// Own are the substrates whose server belay starts, and so must end.
var Own = []recipe.Substrate{{Name: "tmux"}, {Name: "builtin"}, {Name: "minimux"}}

// New returns an adapter, and starts nothing. executable is belay's own.
func New(s recipe.Substrate, dir state.Dir, executable string) (adapters.Adapter, error) {
	switch private := dir.Substrate(s.Name); s.Name {
	case "tmux":
		return tmux.New(tmux.Config{Program: s.Program, Dir: private, Socket: s.Socket}), nil
	case "builtin":
		return minimux.NewBuiltin(private, []string{executable, control.PaneHostCommand, private}), nil
	case "minimux":
		return minimux.New(s.Program, private), nil
	case "herdr":
		return herdr.New(herdr.Config{Socket: s.Socket}), nil
	case recipe.Plain:
		return plain.New(plain.Config{}), nil
	}
	return nil, fmt.Errorf("unknown substrate %q", s.Name)
}
