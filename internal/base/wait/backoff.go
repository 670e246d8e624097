package wait

import (
	"context"
	"time"
)

// Backoff gives pauses that start at First and double up to Max. It is not safe for concurrent use.
type Backoff struct {
	First, Max time.Duration

	taken int // pauses given since the last Reset
}

// Pause returns the pause that follows n earlier ones. It does not advance the backoff.
func (b *Backoff) Pause(n int) time.Duration {
	n = max(n, 0)
	if b.First > b.Max>>n {
		return b.Max
	}
	return b.First << n
}

// Next returns the next pause, and doubles the one after it.
func (b *Backoff) Next() time.Duration {
	pause := b.Pause(b.taken)
	b.taken++
	return pause
}

// Sleep takes the next pause, and reports whether it passed before ctx ended.
func (b *Backoff) Sleep(ctx context.Context) bool {
	return Sleep(ctx, b.Next())
}

// Reset makes First the next pause.
func (b *Backoff) Reset() {
	b.taken = 0
}
