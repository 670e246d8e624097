package keeper

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/hub/hubproxy"
	"github.com/belay/belay/internal/hub/inbox"
	"github.com/belay/belay/internal/hub/uplink"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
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
	p.hub = &hubClient{id: id, line: line, awake: k.link.resumeSupervisor, options: participant.Options{
		Record: k.dir.Session(), Cursor: k.dir.Agent().Cursor(), HostKind: k.recipe.Harness.HostKind,
	}}
	k.presence, k.broker = p, &hubproxy.Broker{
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
	k.broker.Inbox.InOrder = id.Embedded()
	return nil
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
