package remote

import (
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

// These calls need the host's files or variables, so the host's own client performs them. It passes any other
// call on to its supervisor. The names are released, and must not change.
const (
	callSpawn    rpc.Method[api.SpawnRequest, run.Status]           = "far.spawn"
	callRestart  rpc.Method[api.RestartRequest, run.Status]         = "far.restart"
	callReady    rpc.Method[spec.Request, []run.Check]              = "far.ready"
	callRefusals rpc.Method[api.Target, []run.Refused]              = "far.refusals"
	callAllow    rpc.Method[api.AllowRequest, api.Allowance]        = "far.allow"
	callWake     rpc.Method[api.WakeRequest, api.WakeState]         = "far.wake"
	callShutdown rpc.Method[time.Duration, api.Overview]            = "far.shutdown"
	callAwait    rpc.Method[rpc.None, rpc.None]                     = "far.await"
	callEvidence rpc.Method[api.RunQuery, []evidence.Evidence]      = "far.evidence"
	callInspect  rpc.Method[api.InspectRequest, service.Inspection] = "far.inspect"
	callResult   rpc.Method[api.TurnQuery, run.TurnResult]          = "far.result"

	callSurvey         rpc.Method[rpc.None, api.Overview]          = "far.survey"
	callPlan           rpc.Method[api.PlanRequest, api.Plan]       = "far.plan"
	callApply          rpc.Method[api.ApplyRequest, run.Status]    = "far.apply"
	callAddWorktree    rpc.Method[spec.Request, rpc.None]          = "far.worktree.add"
	callRemoveWorktree rpc.Method[api.Target, api.WorktreeRemoval] = "far.worktree.remove"

	callOpenEvents rpc.Method[api.EventStream, rpc.None] = "far.events.open"
	// callNextEvents waits for events. It answers with none at the end of the stream.
	callNextEvents  rpc.Method[string, []api.Event] = "far.events.next"
	callCloseEvents rpc.Method[string, rpc.None]    = "far.events.close"
)
