package keeper

import (
	"context"
	"log"
	"syscall"
	"time"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/participant"
)

const (
	// killTimeout bounds the wait for a process that is stuck in the kernel.
	killTimeout = 30 * time.Second
	// quitPatience is the most that a harness gets to obey its own quit command.
	quitPatience = 4 * time.Second
)

// supervise returns when the agent has ended, or must be killed.
func (k *keeper) supervise() run.Ended {
	select {
	case <-k.box.Ended():
	case <-k.stop.ordered.Done():
		k.askToLeave()
	}
	exit := confine.Killed
	select {
	case <-k.box.Ended():
		exit = k.box.Exit()
	default:
	}
	end := run.Ended{Reason: lifecycle.Exited, ExitCode: &exit.Code}
	if order, ok := k.stop.current(); ok {
		end.Reason, end.Error = order.reason, order.why
	} else if why := k.guard.Check(); why != "" {
		end.Reason, end.Error = lifecycle.Killed, why
	} else if exit.Signal != 0 {
		end.Reason = lifecycle.Killed
	}
	return end
}

// askToLeave asks in the harness's own way and then with SIGTERM, and returns
// when the agent has ended or the grace has.
func (k *keeper) askToLeave() {
	if k.stop.expired.Err() != nil {
		return
	}
	order, _ := k.stop.current()
	k.observer.probeInput()
	was := k.observer.ending()
	k.journal.Note(run.Stopping{Reason: order.reason, Why: order.why})
	within := func(ctx context.Context) {
		select {
		case <-k.box.Ended():
		case <-ctx.Done():
		}
	}
	polite, cancel := context.WithTimeout(k.stop.expired, min(order.grace/2, quitPatience))
	defer cancel()
	if k.typeQuit(polite, was) {
		within(polite)
	}
	k.box.Signal(syscall.SIGTERM)
	k.box.Signal(syscall.SIGCONT)
	within(k.stop.expired)
}

// finish kills, calls the hub, and only then writes, so that a full disk stops neither.
func (k *keeper) finish(end run.Ended, stopServices func()) {
	k.stop.shutDoor()
	end.TreeGone = true
	if k.box != nil {
		ctx, cancel := context.WithTimeout(context.Background(), killTimeout)
		defer cancel()
		if err := k.box.Close(ctx); err != nil {
			log.Printf("cannot see the tree end: %v", err)
			end.TreeGone = false
		}
	}
	if k.presence != nil {
		reason := participant.AgentEnded
		if end.Reason != lifecycle.Exited {
			reason = participant.HostEnded
		}
		k.presence.end(reason)
	}
	k.observer.ending()
	if k.stdio != nil {
		defer k.stdio.close()
		if err := k.stdio.drain(); err != nil && end.Error == "" {
			end.Error = err.Error()
		}
		turn := k.journal.Facts().Turn
		if end.Reason != lifecycle.Exited || *end.ExitCode != 0 || turn != nil && turn.Outcome == run.Failed {
			end.LastLines = k.lastLines()
		}
	}
	stopServices()
	if k.guard != nil {
		if err := k.guard.Close(); err != nil {
			log.Print(err)
		}
	}
	// The last reply may have been counted only now.
	if order, _ := k.stop.current(); order.reason == lifecycle.BudgetExhausted && end.Reason == lifecycle.Exited {
		end.Reason, end.Error = order.reason, order.why
	}
	k.noteChanges(&end)
	k.noteTally()
	k.journal.Note(end)
	k.link.farewell()
	if k.stdio != nil {
		k.stdio.flush(k.stop.expired)
	}
}
