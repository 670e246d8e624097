package run

// A CacheUse says how a sandbox offers one of the operator's caches.
type CacheUse struct {
	Path string    `json:"path"`
	Mode CacheMode `json:"mode"`
	// Why is the reason for any mode but CacheLayered.
	Why string `json:"why,omitempty"`
}

// A CacheMode is a way to offer a cache.
type CacheMode string

// The modes, from best to worst.
const (
	// CacheLayered has the agent's own layer over the cache, on disk.
	CacheLayered CacheMode = "layered"
	// CacheInMemory has that layer in memory, until the run ends.
	CacheInMemory CacheMode = "in-memory"
	// CacheReadOnly lets the agent's tool read the cache, beside an own one.
	CacheReadOnly CacheMode = "read-only"
	// CacheCold leaves the agent with an empty cache.
	CacheCold CacheMode = "cold"
)

func (u CacheUse) String() string {
	if u.Why == "" {
		return u.Path + ": " + string(u.Mode)
	}
	return u.Path + ": " + string(u.Mode) + ", because " + u.Why
}
