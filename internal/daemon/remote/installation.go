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
	"github.com/belay/belay/internal/store/control"
)

const (
	// protocol changes only when two belays can no longer work together.
	protocol = 1
	// A line with systemMark comes from the launch, and one with belayMark from Serve.
	systemMark = "belay-system"
	belayMark  = "belay-protocol"
)

// installation is what a host has said of its belay.
type installation struct {
	host, system, version string
	protocol              int
}

// read skips what a login script prints, and reports whether a belay spoke.
func (i *installation) read(r *bufio.Reader) bool {
	for n := 0; n < maxChatter; {
		line, err := r.ReadSlice('\n')
		if n += len(line); err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			break
		}
		text := scrub.Line(string(line), 200)
		if system, ok := strings.CutPrefix(text, systemMark+" "); ok {
			i.system = system
		} else if _, err := fmt.Sscanf(text, belayMark+" %d %s", &i.protocol, &i.version); err == nil {
			return true
		}
	}
	return false
}

func (i installation) mismatch(how string) error {
	return hint.With(fmt.Errorf("%s does not match this belay, %s: %s", i.name(), control.Build(), how), "replace it with: %s", i.mend())
}

func (i installation) name() string {
	if i.version == "" {
		return "the belay on " + i.host
	}
	return fmt.Sprintf("the belay on %s, %s,", i.host, i.version)
}

// mend is a command that puts this belay where the launch looks first.
func (i installation) mend() string {
	machine := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	if self, err := os.Executable(); err == nil && runtime.GOOS == "linux" && i.system == "Linux "+machine {
		return fmt.Sprintf("ssh -T %s install -D /dev/stdin .local/bin/belay < %s", i.host, scrub.ShellWord(self))
	}
	release := control.Build()
	if strings.ContainsAny(release, "(+") { // built from a working tree
		release = "latest"
	}
	return fmt.Sprintf("ssh %s 'env GOBIN=$HOME/.local/bin go install %s/cmd/belay@%s'", i.host, control.Module, release)
}

// Explain adds the mend to the refusal of a method that the far belay lacks.
func (l *Link) Explain(err error) error {
	if err != nil && strings.HasPrefix(err.Error(), "this belay has no method ") {
		return l.far.mismatch("it lacks " + strings.TrimPrefix(err.Error(), "this belay has no "))
	}
	return err
}
