package remote

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/control"
)

const (
	// protocol changes only when two versions of belay can no longer work together.
	protocol = 1
	// systemMark begins the line in which the launch command names the host's system.
	systemMark = "belay-system"
	// belayMark begins the line in which Serve gives its protocol and version.
	belayMark = "belay-protocol"
	// maxChatter bounds what a login script may print before that line.
	maxChatter = 1 << 20
)

// installation is what a host has said about its belay.
type installation struct {
	transport       Transport
	system, version string
	protocol        int
}

// readGreeting skips what a login script prints, and reports whether a belay answered.
func (i *installation) readGreeting(r *bufio.Reader) bool {
	for read := 0; read < maxChatter; {
		line, err := r.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return false
		}
		read += len(line)
		text := scrub.Line(string(line), 200)
		if system, ok := strings.CutPrefix(text, systemMark+" "); ok {
			i.system = system
			continue
		}
		if _, err := fmt.Sscanf(text, belayMark+" %d %s", &i.protocol, &i.version); err == nil {
			return true
		}
	}
	return false
}

// mismatch is the error for a host whose belay cannot work with this one.
func (i installation) mismatch(how string) error {
	name := fmt.Sprintf("the belay on %s", i.transport)
	if i.version != "" {
		name += ", " + i.version + ","
	}
	err := api.ErrVersion.Errorf("%s does not match this belay, %s: %s", name, control.Build(), how)
	if cluster, ok := clusterOf(i.transport); ok {
		return cluster.advise(err)
	}
	return hint.With(err, "replace it with: %s", i.installCommand())
}

// installCommand returns a command that puts this belay where the launch command looks first.
func (i installation) installCommand() string {
	machine := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	self, err := os.Executable()
	if err == nil && runtime.GOOS == "linux" && i.system == "Linux "+machine {
		return i.transport.ByHand(true) + " install -D /dev/stdin .local/bin/belay < " + scrub.ShellWord(self)
	}
	release := control.Build()
	if strings.ContainsAny(release, "(+") { // built from a working tree
		release = "latest"
	}
	return fmt.Sprintf("%s 'env GOBIN=$HOME/.local/bin go install %s/cmd/belay@%s'",
		i.transport.ByHand(false), control.Module, release)
}
