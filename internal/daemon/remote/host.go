package remote

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/lazy"
)

const (
	// Variable names the default hosts.
	Variable = "BELAY_HOST"
	// Local stands for this machine among hosts.
	Local = "local"
)

// A Host is a destination of ssh's.
type Host struct {
	Name string
	// Batch keeps ssh from asking for a password or about a host key.
	Batch bool
	// passesSignals means that ssh must outlast a Ctrl-C, which is yet to be passed on.
	passesSignals bool
}

// hostName has nothing that ssh would take for an option, or the shell of a ProxyCommand for syntax.
// A counted repeat here would cost every belay process 10 MB at its start.
var hostName = lazy.Regexp(`^[\pL\pN_][\pL\pN_.@:/%+-]*$`)

// Check refuses a name that is no destination.
func Check(name string) error {
	if len(name) > 255 || !hostName().MatchString(name) {
		return hint.With(fmt.Errorf("cannot use %.60q as a host", name), "write it as for ssh: an alias from ~/.ssh/config, USER@HOST or ssh://USER@HOST:PORT")
	}
	return nil
}

// Names returns the hosts in lists with commas, each once.
func Names(lists ...string) (names []string, err error) {
	for _, list := range lists {
		for name := range strings.SplitSeq(list, ",") {
			name = strings.TrimSpace(name)
			if err := Check(name); err != nil {
				return nil, err
			}
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names, nil
}
