package keeper

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/keeper/access"
	"github.com/belay/belay/internal/model/run"
)

// openAccess opens the socket for `belay exec` and `belay port`. Requests wait there until the agent runs.
func (k *keeper) openAccess(serving context.Context) error {
	l, err := unixsock.Listen(k.dir.Socket())
	if err != nil {
		return fmt.Errorf("cannot open the keeper's socket: %w", err)
	}
	k.services.Go(func() {
		if k.awaitRunning(serving) != nil {
			_ = l.Close()
			return
		}
		access.Serve(serving, l, access.Config{
			Sandbox:  k.box,
			Redact:   k.secrets.Redact,
			KeyModes: k.keyModes.Watch,
			Record: func(e run.Event) error {
				defer k.link.Update()
				return k.journal.Record(e)
			},
		})
	})
	return nil
}
