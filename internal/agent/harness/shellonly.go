package harness

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/profile"
)

// shellOnlyScript is read by each bash that the CLI starts.
const shellOnlyScript = ".belay/shell-only.sh"

// moveToShell takes variables out of the launch's environment, and has bash set them for the CLI's commands.
func (h home) moveToShell(names []string, l Launch) error {
	var script strings.Builder
	for _, name := range names {
		if value, set := l.Env[name]; set {
			fmt.Fprintf(&script, "export %s\n", scrub.ShellWord(name+"="+value))
			delete(l.Env, name)
		}
	}
	if script.Len() == 0 {
		return nil
	}
	if earlier := l.Env["BASH_ENV"]; earlier != "" {
		fmt.Fprintf(&script, ". %s\n", scrub.ShellWord(earlier))
	}
	l.Env["BASH_ENV"] = filepath.Join(l.HomeInside, shellOnlyScript)
	return h.put(profile.File{Path: shellOnlyScript}, []byte(script.String()), nil)
}
