package keeper

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/spec"
)

// catchSignals is called first of all, so that no signal ends the keeper unseen.
func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	// A keeper must not be suspended by its terminal, nor die of a closed pipe.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTSTP, syscall.SIGPIPE)
	signal.Ignore(syscall.SIGTTIN)
	return signals
}

func (k *keeper) watchSignals(ctx context.Context, signals <-chan os.Signal) {
	for {
		select {
		case <-ctx.Done():
			return
		case sig := <-signals:
			switch {
			case sig == syscall.SIGHUP:
				k.hangUp()
			case sig == syscall.SIGTERM && k.created.Owner.PID == 0:
				// A host that shuts down sends this to every process.
				// No operator has stopped the agent, so the restart policy applies.
				k.stop.terminated.Store(true)
				const why = "its keeper got SIGTERM, as at a reboot"
				k.stop.order(stopOrder{reason: lifecycle.Killed, why: why, grace: lifecycle.DefaultGrace})
			default:
				k.stop.order(stopOrder{reason: lifecycle.Stopped, grace: lifecycle.DefaultGrace})
			}
		}
	}
}

// hangUp ends the run with no grace, because its terminal has gone.
func (k *keeper) hangUp() {
	if k.created.Substrate.Substrate == spec.Plain {
		k.stop.order(stopOrder{reason: lifecycle.Stopped, why: "its terminal hung up"})
	} else {
		k.stop.order(stopOrder{reason: lifecycle.Killed, why: "its pane was closed, or the substrate's server died"})
	}
}

// watchHosts ties the run to the substrate's server and to a foreground `belay run`.
func (k *keeper) watchHosts(ctx context.Context) {
	onDeath := func(id proc.ID, then func()) {
		if id.PID != 0 {
			k.tasks.Go(func() {
				if id.Wait(ctx) == nil {
					then()
				}
			})
		}
	}
	if opened := k.journal.Facts().Opened; !opened.Pane.Portable {
		onDeath(opened.Server, k.hangUp)
	}
	stopFor := func(why string) func() {
		return func() { k.stop.order(stopOrder{reason: lifecycle.Stopped, why: why}) }
	}
	onDeath(k.created.Owner, stopFor("its belay run was killed"))
	untethered := "its belay up --wait was killed"
	if k.created.Manager != "" {
		untethered = "the run of its manager, " + k.created.Manager + ", has ended"
	}
	onDeath(k.created.Tether, stopFor(untethered))
}
