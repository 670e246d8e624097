package supervisor

import (
	"context"

	"github.com/belay/belay/internal/daemon/server"
)

// Serve is the supervisor of a state directory. It returns when it has been
// idle for a while, or at once with brief unless it has had a background agent;
// after a shutdown; or when ctx is done, which leaves agents running. The
// calling executable must be belay's, since keepers are started from it.
func Serve(ctx context.Context, stateDir string, brief bool) error {
	return server.Serve(ctx, stateDir, brief)
}
