package runlog

import (
	"os"
	"time"

	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trace"
)

// LastAlive returns a run's last sign of life: a record in its trace, a heartbeat or output.
// Call it before anything else is written for a run whose keeper has died.
func LastAlive(r statedir.Run) time.Time {
	var last time.Time
	_ = trace.Read(string(r), r.Keyring(), func(rec trace.Record) error { // damage leaves the records before it
		last = rec.Time
		return nil
	})
	for _, path := range []string{r.Session(), r.Recording()} {
		info, err := os.Stat(path)
		// A heartbeat that is under way is dated ahead.
		if err == nil && info.ModTime().After(last) && info.ModTime().Before(time.Now()) {
			last = info.ModTime()
		}
	}
	return last.UTC()
}
