package proc

import "time"

// Timer slacks. While any goroutine runs, Go's monitor thread wakes every 20 µs, which with the
// kernel's usual slack is half of an idle keeper's CPU time. So the supervisor, and the keepers
// below it, have their own. An agent or a user's command gets the usual one back.
const (
	OwnSlack   = time.Millisecond
	UsualSlack = 50 * time.Microsecond
)
