package landing

import (
	"context"
	"sync"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// UnderWay holds landings whose checks may last longer than their callers can wait. The zero value is ready for use.
type UnderWay struct {
	mu      sync.Mutex
	pending map[pendingKey]*pending
}

type pendingKey struct {
	api.LandRequest
	work string
}

type pending struct {
	done   chan struct{}
	result run.Landing
}

// Await returns the result of land, which it starts unless an earlier call has done so for the same request and the
// same work. If ctx ends first, the landing goes on, and the next such call gets its result.
func (u *UnderWay) Await(
	ctx context.Context, st run.Status, o api.LandOptions, land func() run.Landing,
) (run.Landing, error) {
	key := pendingKey{LandRequest: api.LandRequest{Name: st.Name, LandOptions: o}}
	if st.Work != nil {
		key.work = st.Work.Commit
	}
	u.mu.Lock()
	a := u.pending[key]
	if a == nil {
		a = &pending{done: make(chan struct{})}
		if u.pending == nil {
			u.pending = map[pendingKey]*pending{}
		}
		u.pending[key] = a
		go func() {
			defer close(a.done)
			a.result = land()
		}()
	}
	u.mu.Unlock()
	select {
	case <-ctx.Done():
		return run.Landing{}, ctx.Err()
	case <-a.done:
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.pending[key] == a {
		delete(u.pending, key)
	}
	return a.result, nil
}
