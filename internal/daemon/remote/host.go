package remote

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/daemon/service"
)

const (
	// Variable is the environment variable that names the default hosts.
	Variable = service.HostVariable
	// Local stands for this machine among hosts.
	Local = "local"
)

// hostName allows nothing that ssh would read as an option, or that a ProxyCommand's shell would read as syntax.
// A counted repeat here would cost every belay process 10 MB at its start.
var hostName = lazy.Regexp(`^[\pL\pN_][\pL\pN_.@:/%+-]*$`)

// Check returns an error if name cannot be an ssh destination or a cluster.
func Check(name string) error {
	if IsCluster(name) {
		_, err := ParseCluster(name)
		return err
	}
	if len(name) > 255 || !hostName().MatchString(name) {
		return hint.With(fmt.Errorf("cannot use %.60q as a host", name),
			"write it as for ssh: an alias from ~/.ssh/config, USER@HOST or ssh://USER@HOST:PORT")
	}
	return nil
}

// Names returns the hosts in comma-separated lists, each once.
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
