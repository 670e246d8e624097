package controller

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/cluster/podlease"
)

// The lock on the state directory does not reach a controller on a node that is cut off, whose volume has been given to
// a new one. It could go on renewing the leases of the pods beside it. So a controller renews a lease only while it can
// write to its volume.

var errNoVolume = errors.New("the controller cannot write to its volume")

// proveVolume writes through to the volume, and notes when it began to.
func (c *controller) proveVolume() error {
	began := time.Now()
	// The same byte is written each time, so this needs no free space.
	f, err := os.OpenFile(filepath.Join(c.Dir.Cluster(), "alive"), os.O_WRONLY|os.O_CREATE|os.O_SYNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString("\n")
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	c.proved.Set(began)
	return nil
}

func (c *controller) keepProvingVolume(ctx context.Context) {
	for wait.Sleep(ctx, podlease.Handover/3) {
		if err := c.proveVolume(); err != nil {
			slog.Error("cannot write to the volume, so no lease will be renewed", "err", err)
		}
	}
}

// hasVolume reports whether any other controller would still wait for a lease that is granted now.
func (c *controller) hasVolume(now time.Time) bool {
	return now.Sub(c.proved.Get()) < podlease.Handover
}
