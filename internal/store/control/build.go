package control

import (
	"runtime/debug"
	"sync"
)

// Module is belay's module path.
const Module = "github.com/belay/belay"

// Build is the version of this executable, or "(devel)" if it has none or is not belay.
var Build = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Path == Module && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
})
