//go:build !linux

package proc

import "time"

// WithTimerSlack only calls start.
func WithTimerSlack(_ time.Duration, start func()) { start() }
