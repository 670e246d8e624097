package confine

import (
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/hostrules"
)

// A Trial is what Try found.
type Trial struct {
	Report run.SandboxReport
	// Causes say why the sandbox is not stronger. Mending the first gives level full.
	Causes []hostrules.Cause
}
