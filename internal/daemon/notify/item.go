package notify

import (
	"log/slog"

	"github.com/belay/belay/internal/daemon/lifetime"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/statedir"
)

// NeverRan raises the alert for an item of the queue that has ended with no run. It does not wait for the delivery.
func NeverRan(dir statedir.Dir, life *lifetime.Lifetime, st run.Status) {
	st.RunID = st.Name // for the alert's id
	alert := New(st)
	release := life.KeepAlive()
	life.Go(func() {
		defer release()
		settings, err := Load(dir)
		if err != nil {
			slog.Error("cannot read the notification settings", "err", err)
		}
		if settings.Wants(alert) {
			(&notifier{dir: dir, life: life}).deliver(settings, alert)
		}
	})
}
