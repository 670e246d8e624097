package confine

import (
	"path/filepath"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
)

// maxRead has room for the largest file of certificates.
const maxRead = 8 << 20

// ReadFile returns the file that a program in the sandbox finds at a path, or nil.
func (b *Sandbox) ReadFile(path string) []byte {
	real := fspath.Real(path)
	if rest, err := filepath.Rel(b.Inside.Home, path); err == nil && filepath.IsLocal(rest) {
		real = filepath.Join(fspath.Real(b.spec.Home), rest)
	} else if !filepath.IsAbs(path) || !b.spec.View.Exposes(real) {
		return nil
	}
	data, _ := nolink.Read(real, maxRead)
	return data
}
