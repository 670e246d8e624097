package keeper

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/broker"
	"github.com/belay/belay/internal/inbox"
	"github.com/belay/belay/internal/lifecycle"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/scrub"
	"github.com/belay/belay/internal/uplink"
	"github.com/belay/belay/participant"
	"github.com/belay/belay/policies"
)

// join loads the identity, and makes all that speaks for it. It calls nothing yet.
func (k *keeper) join() error {
	home := k.recipe.Identity
	if home == "" {
		home = k.dir.Agent().Identity()
	}
	id, err := participant.LoadIdentity(home)
	if err != nil {
		return err
	}
	kept := home
	if k.recipe.Identity != "" {
		kept = k.dir.Agent().State().Participant(id.AgentID)
	}
	if err := os.MkdirAll(kept, 0o700); err != nil {
		return err
	}
	p := &presence{
		journal: k.journal, vitals: k.observer.vitals, changed: k.observer.stallChanged, window: k.observer.window,
		expired: make(chan struct{}, 1), lost: k.halt, outage: outage{changed: make(chan struct{}, 1)},
	}
	line := uplink.New(p.signalled)
	p.hub = &olimpyx{id: id, line: line, options: participant.Options{
		Record: k.dir.Session(), Cursor: k.dir.Agent().Cursor(), HostKind: k.recipe.Harness.HostKind,
	}}
	k.presence, k.broker = p, &broker.Broker{
		Name: k.recipe.Name, Identity: id, Home: home, Line: line, Supervisor: k.relay, Count: k.count,
		Keys: participant.Keys(filepath.Join(kept, "keys.json")), Inbox: inbox.Open(line, filepath.Join(kept, "cursor.json"), id.AgentID),
		Budget: func() policies.Budget {
			p, _ := k.rules.current()
			return p.Budget
		},
		Memory: k.memory, MemoryPolicy: func() policies.Memory {
			p, _ := k.rules.current()
			return p.Memory
		},
	}
	return nil
}

// watchInbox polls for the running agent, which is also how a stop signal is seen.
func (k *keeper) watchInbox(ctx context.Context, services *sync.WaitGroup) {
	b := k.broker
	services.Go(func() { k.poll(ctx) })
	services.Go(func() { k.watchOutage(ctx) })
	// A foreground run with a prompt ends with that turn, and would not act on another.
	if oneTurn := k.created.Owner.PID != 0 && k.recipe.Prompt != ""; !k.observer.blind && !oneTurn {
		services.Go(func() { b.Inbox.Wake(ctx, sleeper{k.queue}, k.recipe.Harness.Generic) })
	}
}

// lull is how long this machine's own hub holds the poll of an agent that nobody writes to.
const lull = 5 * time.Minute

// poll takes no lulls under a hub_outage limit, which needs to know soon of a hub that hangs.
func (k *keeper) poll(ctx context.Context) {
	if p, _ := k.rules.current(); k.recipe.Identity == "" && p.Limits.HubOutage.Duration == 0 {
		pace := k.presence.hub.pace()
		pace.Lull = lull
		unlimited, limited := context.WithCancel(ctx)
		defer limited()
		k.tasks.Go(func() {
			k.rules.follow(unlimited, func(p policies.Policy) {
				if p.Limits.HubOutage.Duration > 0 {
					limited()
				}
			})
		})
		k.broker.Inbox.Watch(unlimited, pace, k.presence.outage.polling)
		if unlimited.Err() == nil {
			return // access is lost
		}
	}
	k.broker.Inbox.Watch(ctx, k.presence.hub.pace(), k.presence.outage.polling)
}

// cutOff ends the run with the hub and the network out of the agent's reach from now on.
func (k *keeper) cutOff(reason lifecycle.Reason, why string, grace time.Duration) {
	k.broker.Line.Close(uplink.Closed{Reason: reason, Why: why})
	k.stop.order(stopOrder{reason: reason, why: why, grace: grace, closeDoor: true})
}

// halt obeys a stop signal, and then records what it interrupted.
func (k *keeper) halt(reason lifecycle.Reason, why string) {
	k.halted.Do(func() {
		f := k.journal.Facts()
		view, _ := k.observer.glance()
		shown := strings.Join(view.Screen.Lines, "\n")
		if strings.TrimSpace(shown) == "" {
			shown = k.observer.lastOutput()
		}
		select {
		case <-k.box.Ended():
			f.Launched = false
		default:
		}
		k.cutOff(reason, why, lifecycle.DefaultGrace)
		if f.Launched {
			k.journal.Note(run.Halted{
				Signal: reason, At: time.Now().UTC(), State: f.State, Detail: f.Detail, Since: f.Since,
				Screen: scrub.LastLines(k.secrets.Redact(shown), lastLines), Calls: k.broker.Recent(),
			})
		}
	})
}
