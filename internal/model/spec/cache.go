package spec

import (
	"slices"

	"github.com/belay/belay/policies"
)

// A Cache is a folder of the operator's that an agent starts from. The agent can read all of it, and what it
// writes there goes to a layer of its own.
type Cache struct {
	// Name is the entry of sandbox.caches that asked for it.
	Name string `json:"name"`
	// Path is its real path, where the agent finds it too.
	Path string `json:"path"`
	// The agent's tool finds it by Variable, or else by a link at InHome in the private home. Both may be empty.
	Variable string `json:"variable,omitempty"`
	InHome   string `json:"in_home,omitempty"`
}

// The variables of Go's two caches, which can be used without a layer.
const (
	GoBuildCache  = "GOCACHE"
	GoModuleCache = "GOMODCACHE"
)

// widerCaches lists the caches that next lets an agent read, and last does not.
func widerCaches(last, next View) []policies.Change {
	var c changes
	for _, cache := range next.Caches {
		had := slices.ContainsFunc(last.Caches, func(other Cache) bool { return other.Path == cache.Path })
		c.add(!had && !last.Exposes(cache.Path), ChangeRead, "", cache.Path)
	}
	return c
}

// ToolConfig holds the operator's settings for one tool, such as npm, with every secret taken out.
type ToolConfig struct {
	// Files are written to the private home at each start.
	Files map[string]string `json:"files,omitempty"`
	Env   map[string]string `json:"env,omitempty"`
}

// Reference returns the text that stands, in ToolConfig, for the value that one of the agent's variables has
// when it starts.
func Reference(variable string) string { return "belay-value-of-" + variable + "-end" }
