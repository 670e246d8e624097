package notify

import (
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
)

// noteTurns starts to report a run's finished turns, if there are new ones and the settings ask for them.
// It takes them from the trace, so turns that follow each other quickly each get their alert.
func (n *notifier) noteTurns(state runs.State, st run.Status) {
	r := state.Run
	latest := state.Facts.News.Latest(st)
	n.mu.Lock()
	defer n.mu.Unlock()
	if latest <= n.news[r] {
		return
	}
	n.news[r] = latest
	settings, _ := Load(n.dir) // an alert about a state logs that error
	if n.reporting[r] || !slices.Contains(settings.On, Done) {
		return
	}
	n.reporting[r] = true
	release := n.keepAlive(state)
	n.life.Go(func() {
		defer release()
		for turn := latest; turn != 0; turn = n.newsAfter(r, turn) {
			n.reportTurns(r, st, turn)
		}
	})
}

// newsAfter returns a later finished turn of the run. If there is none, it returns 0 and the reporting is over.
func (n *notifier) newsAfter(r *runs.Run, turn int) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.news[r] > turn {
		return n.news[r]
	}
	delete(n.reporting, r)
	return 0
}

// reportTurns raises an alert for each turn up to last that went well and has had none.
func (n *notifier) reportTurns(r *runs.Run, st run.Status, last int) {
	var reported int
	_ = atomicfile.ReadJSON(r.Dir.AlertedTurn(), &reported)
	if reported >= last {
		return
	}
	results, err := runlog.Results(r.Dir)
	if err != nil {
		slog.Error("cannot read all turns, to notify of them", "agent", r.Name(), "err", err)
	}
	for _, result := range results {
		if result.Turn <= reported || result.Turn > last {
			continue
		}
		settings, _ := Load(n.dir)
		if alert := newDone(st, result); wentWell(result) && settings.Wants(alert) {
			n.deliveries <- struct{}{}
			n.deliver(settings, alert)
			<-n.deliveries
			_ = atomicfile.WriteJSON(r.Dir.AlertedTurn(), result.Turn)
		}
	}
	_ = atomicfile.WriteJSON(r.Dir.AlertedTurn(), last)
}

func wentWell(r run.TurnResult) bool {
	return r.Outcome == run.Done && !r.Briefing && !r.Retried && (r.Check == nil || r.Check.Passed)
}

// newDone returns the alert for a turn that went well. It has counts, and none of the agent's text.
func newDone(st run.Status, r run.TurnResult) Alert {
	host, _ := os.Hostname()
	text := fmt.Sprintf("%s on %s: turn %d is done", st.Name, host, r.Turn)
	if r.Changes != nil {
		text += "; changed " + r.Changes.Total.String()
	}
	if r.Check != nil {
		text += "; the check passed"
	}
	if r.CostUSD != nil {
		text += "; cost " + run.FormatUSD(r.CostUSD)
	}
	return Alert{
		ID:         fmt.Sprintf("%s-%s-%d", st.RunID, Done, r.Turn),
		Event:      Done,
		Time:       r.EndedAt,
		Host:       host,
		Text:       text,
		Agent:      st.Name,
		Generation: st.Generation,
		Turn:       r.Turn,
		Role:       st.Role,
		Outcome:    r.Outcome,
	}
}
