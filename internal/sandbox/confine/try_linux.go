package confine

import (
	"context"

	"github.com/belay/belay/internal/model/run"
)

// Try opens a sandbox and closes it again, and says what it would enforce.
func Try(ctx context.Context, s Spec) (run.SandboxReport, error) {
	b, err := Open(ctx, s)
	if err != nil {
		return run.SandboxReport{}, err
	}
	return b.Report, b.Close(ctx)
}
