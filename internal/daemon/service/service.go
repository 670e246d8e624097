package service

import (
	"context"
	"encoding/json"
	"iter"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/export"
	"github.com/belay/belay/internal/daemon/retention"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

// HostVariable is the environment variable that names the default hosts.
const HostVariable = "BELAY_HOST"

// Service is everything that a client can do on one host. It is safe for concurrent use.
type Service interface {
	Agents
	States
	Prompts
	Undoing
	Terminals
	Connections
	Teams
	Queue
	Evidence
	Landings
	QA
	Discards
	Shared
	Supervisor
}

// Agents starts and ends runs.
type Agents interface {
	Ready(context.Context, spec.Request) ([]run.Check, error)
	Spawn(context.Context, api.SpawnRequest) (run.Status, error)
	Run(context.Context, spec.Request, Foreground) (run.Status, error)
	Restart(context.Context, api.RestartRequest) (run.Status, error)
	Review(context.Context, api.ReviewParams) (run.Status, error)
	Stop(context.Context, api.StopParams) (run.Status, error)
	Remove(context.Context, api.Target) error
}

// States reports what agents are doing now.
type States interface {
	Status(context.Context, api.Target) (api.Overview, error)
	Explain(context.Context, api.Target) (api.Explanation, error)
	Wait(context.Context, api.WaitParams) (run.Status, error)
	Changes(context.Context) iter.Seq2[api.Overview, error]
	Usage(context.Context) ([]api.Use, error)
	MarkRead(context.Context, api.TurnQuery) error
	Wake(context.Context, api.WakeRequest) (api.WakeState, error)
}

// Prompts gives input to agents.
type Prompts interface {
	Send(context.Context, api.SendParams) (run.Result, error)
	Keys(context.Context, api.KeysParams) error
	Control(context.Context, api.ControlParams) (run.Controlled, error)
}

// Terminals shows the screens of agents.
type Terminals interface {
	Read(context.Context, api.Target) (adapters.Screen, error)
	Screens(ctx context.Context, t api.Target, each func(adapters.Screen)) error
	Attach(context.Context, api.Target, adapters.Terminal) error
}

// Teams makes agents match the definitions in a team file.
type Teams interface {
	Survey(context.Context) (api.Overview, error)
	Plan(context.Context, api.PlanRequest) (api.Plan, error)
	Apply(context.Context, api.ApplyRequest) (run.Status, error)
	AddWorktree(context.Context, spec.Request) error
	RemoveWorktree(context.Context, api.Target) (api.WorktreeRemoval, error)
}

// Evidence reads, exports and prunes what runs have recorded.
type Evidence interface {
	Events(ctx context.Context, q api.EventQuery, each func(api.Event) error) error
	Evidence(context.Context, api.RunQuery) ([]evidence.Evidence, error)
	// Result returns what a turn was asked, and what it answered, changed, checked and spent.
	Result(context.Context, api.TurnQuery) (run.TurnResult, error)
	Inspect(context.Context, api.InspectRequest) (Inspection, error)
	Costs(context.Context, api.CostQuery) (api.Costs, error)
	Diff(context.Context, api.DiffRequest) (run.Diff, error)
	Refusals(context.Context, api.Target) ([]run.Refused, error)
	NewExport(dir string) (Export, error)
	Prune(context.Context, retention.Request) ([]retention.Removed, error)
}

// An Export is a folder that is ready for the evidence of runs.
type Export interface {
	Write(context.Context, api.RunQuery, []export.Outcome) error
}

// Shared gives the operator access to what agents share: locks and memory.
type Shared interface {
	Lock(context.Context, api.LeaseRequest) (api.LeaseAnswer, error)
	Memory(context.Context, api.MemoryRequest) (json.RawMessage, error)
}

// Supervisor manages the supervisor process, and the connection to it.
type Supervisor interface {
	Connect(ctx context.Context, exitWhenIdle bool) (*rpc.Conn, error)
	AwaitSupervisor(context.Context) error
	GiveUpAfter(limit time.Duration) (stop func())
	Shutdown(ctx context.Context, grace time.Duration) (api.Overview, error)
	Close() error
}
