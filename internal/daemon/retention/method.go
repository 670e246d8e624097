package retention

import "github.com/belay/belay/internal/base/rpc"

// Request asks a supervisor to apply limits once.
type Request struct {
	Limits Limits `json:"limits"`
	DryRun bool   `json:"dry_run"`
}

// Method is the supervisor's call that prunes every agent. It returns an entry for each one that was past a limit.
const Method rpc.Method[Request, []Removed] = "prune"
