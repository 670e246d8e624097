package httplimit

import (
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// smallBody is the size up to which a request never waits for others.
	smallBody = 16 << 10
	// maxHeld bounds all the larger bodies together.
	maxHeld     = 16 << 20
	bodyTimeout = time.Minute
)

// Bodies wraps a handler that reads up to maxBody bytes of a request into
// memory, at most 16 MiB. A large request waits while others hold too much.
func Bodies(h http.Handler, maxBody int64) http.Handler {
	held := semaphore.NewWeighted(maxHeld)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size := r.ContentLength
		if size < 0 || size > maxBody {
			size = maxBody
		}
		if size > smallBody {
			if held.Acquire(r.Context(), size) != nil {
				http.Error(w, "belay is stopping", http.StatusServiceUnavailable)
				return
			}
			defer held.Release(size)
		}
		if size > 0 {
			// net/http clears the deadline at the end of the body.
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
		}
		h.ServeHTTP(w, r)
	})
}
