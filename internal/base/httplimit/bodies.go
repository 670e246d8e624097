package httplimit

import (
	"bufio"
	"io"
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
		if r.ContentLength == 0 {
			h.ServeHTTP(w, r)
			return
		}
		// net/http clears the deadline at the end of the body.
		allowTime := func() { _ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout)) }
		allowTime()
		size := min(r.ContentLength, maxBody)
		if size < 0 {
			r, size = measure(r, maxBody)
		}
		if size > smallBody {
			if held.Acquire(r.Context(), size) != nil {
				http.Error(w, "belay is stopping", http.StatusServiceUnavailable)
				return
			}
			defer held.Release(size)
			allowTime()
		}
		h.ServeHTTP(w, r)
	})
}

// measure reads ahead in a body of unknown size, and takes one that is not small
// to have maxBody bytes. It returns the request to use in place of r.
func measure(r *http.Request, maxBody int64) (*http.Request, int64) {
	body := bufio.NewReaderSize(r.Body, smallBody+1)
	start, err := body.Peek(smallBody + 1)
	r = r.Clone(r.Context())
	r.Body = io.NopCloser(body)
	if err != nil {
		return r, int64(len(start))
	}
	return r, maxBody
}
