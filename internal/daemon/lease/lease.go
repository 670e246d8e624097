package lease

import "time"

// DefaultTTL and MaxTTL are how long a lease lasts unless it is renewed.
const (
	DefaultTTL = 30 * time.Minute
	MaxTTL     = 24 * time.Hour
)
