package server

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/notify"
)

const (
	// alertDelay is how long a run must stay as it is, so that a dialog which is answered at once raises nothing.
	alertDelay = time.Second
	// maxAlerts is how many are delivered at a time.
	maxAlerts = 8
)

// raise starts on the alert that a run calls for, unless it already has. The caller holds mu.
// A run has one under way at most, so a slow webhook holds up nothing and queues nothing.
func (s *server) raise(t *tracked) {
	st := t.status()
	kind := notify.Of(st)
	if kind == "" || t.alerting || t.alerted.Equal(st.Since) {
		return
	}
	// The end of a foreground run is told by its exit code.
	if t.alerted = st.Since; kind == notify.Stopped && t.facts.Created.Owner.PID != 0 {
		return
	}
	a := notify.New(st)
	settings, err := notify.Load(s.dir)
	if err != nil {
		log.Print(err)
	}
	if sent, _ := os.ReadFile(t.dir.Alerted()); !settings.Wants(a) || string(sent) == a.ID {
		return
	}
	t.alerting = true
	release := s.hold()
	s.tasks.Go(func() {
		defer release()
		settled := s.notify(t, settings, a)
		s.change(t, func() {
			t.alerting = false
			if !settled {
				t.alerted = time.Time{} // a retry passed, and the same stretch of work may meet another
			}
		})
	})
}

// notify notes an alert only after the attempt, so that one which a kill cuts short is left to the next supervisor.
// It returns false if the failure that the alert tells of has passed meanwhile.
func (s *server) notify(t *tracked, settings notify.Settings, a notify.Alert) bool {
	wait.Sleep(s.ctx, alertDelay)
	// An operator's restart holds this from the end of one run to the start of the next.
	t.agent.changing.Lock()
	s.mu.Lock()
	st := t.status()
	passed := a.Event == notify.Failed && notify.Of(st) != notify.Failed
	due := t.agent.run == t && st.Since.Equal(a.Time) && !s.shuttingDown && !passed
	s.mu.Unlock()
	t.agent.changing.Unlock()
	if passed {
		return false
	}
	if due {
		select {
		case s.alerting <- struct{}{}:
		case <-s.ctx.Done():
			return true
		}
		err := settings.Deliver(context.WithoutCancel(s.ctx), a)
		if <-s.alerting; err != nil {
			log.Printf("cannot notify that %s: %v", a.Text, err)
			_ = atomicfile.WriteJSON(s.dir.NotifyFailure(), notify.Failure{Time: time.Now().UTC(), Text: a.Text, Error: err.Error()})
		}
	}
	_ = os.WriteFile(t.dir.Alerted(), []byte(a.ID), 0o600)
	return true
}
