package supervisor

import (
	"context"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/hubtunnel"
	"github.com/belay/belay/internal/daemon/porttunnel"
	"github.com/belay/belay/internal/daemon/remote"
	"github.com/belay/belay/internal/daemon/server"
)

// Serve is the supervisor of a state directory. It returns after a shutdown, when it has been idle for a while, or
// when ctx ends, which leaves the agents running. With brief it returns as soon as it is idle, unless it has had
// a background agent. The calling executable must be belay, because keepers are started from it.
func Serve(ctx context.Context, stateDir string, brief bool) error {
	return server.Serve(ctx, stateDir, brief)
}

// ServeLink answers, on the standard streams, a Client on another machine that has this machine as its Host.
// It returns when that Client has gone.
func (c *Client) ServeLink() error {
	return remote.Serve(c.service, func(h rpc.Handlers) func(*rpc.Conn) {
		porttunnel.Answer(h, c.service, c.dir)
		return hubtunnel.Guests(h, c.dir)
	})
}
