package git

import (
	"context"
	"os/exec"
	"sync"
	"testing"

	"github.com/belay/belay/internal/model/spec"
)

// A supervisor starts programs and probes paths all the time. Neither may make an ended agent look live.
func TestAnEndedAgentIsNotLiveInABusyProcess(t *testing.T) {
	store, view := Store(t.TempDir()), spec.View{Dir: t.TempDir()}
	view.Write = []string{view.Dir}
	ctx, stop := context.WithCancel(t.Context())
	var busy sync.WaitGroup
	defer busy.Wait()
	defer stop()
	busy.Go(func() {
		for ctx.Err() == nil {
			_ = exec.Command("true").Run()
		}
	})
	busy.Go(func() {
		for ctx.Err() == nil {
			store.activity(view.Dir)
		}
	})
	for range 200 {
		end, err := store.Admit(view)
		if err != nil {
			t.Fatal(err)
		}
		during := store.activity(view.Dir)
		end()
		if after := store.activity(view.Dir); !during.Live || after.Live {
			t.Fatalf("the path has %+v during a run, and %+v after it", during, after)
		}
	}
}
