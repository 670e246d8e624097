package wait

import (
	"cmp"
	"context"
	"math"
	"time"
)

// Backoff gives pauses that start at First and grow up to Max. It is not safe for concurrent use.
type Backoff struct {
	First, Max time.Duration
	// Factor is how much longer each pause is than the one before. Zero means 2.
	Factor float64

	taken int // pauses given since the last Reset
}

// Pause returns the pause that follows n earlier ones. It does not advance the backoff.
func (b *Backoff) Pause(n int) time.Duration {
	pause := float64(b.First) * math.Pow(cmp.Or(b.Factor, 2), float64(max(n, 0)))
	if pause < float64(b.Max) {
		return time.Duration(pause)
	}
	return b.Max
}

// Next returns the next pause, and lengthens the one after it.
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
