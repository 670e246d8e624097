package setup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/store/trust"
)

// trustedPath is PATH without the folders that an agent could have added a program to. A tool that is a script
// finds its interpreter there.
func trustedPath(ledger trust.Ledger) string {
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		if !filepath.IsAbs(dir) || ledger.Check(dir) != nil {
			return true
		}
		real := fspath.Real(dir)
		return ledger.Writable(real) || ledger.Changed(real)
	})
	return strings.Join(dirs, ":")
}
