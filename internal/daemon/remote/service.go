package remote

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

// Service implements service.Service on another host. It reads no file of this machine's state directory.
type Service struct {
	service.Direct
	transport Transport
	dialer    *dialer
}

var _ service.Service = (*Service)(nil)

// New returns the Service for the host that a Transport reaches. It logs in at the first call.
func New(t Transport) *Service {
	s := &Service{transport: t, dialer: &dialer{transport: t}}
	s.Connection = service.NewConnection(s.dialer)
	return s
}

// Close logs out, and returns when the transport's process has exited.
func (s *Service) Close() error {
	s.CancelDial()
	if link := s.dialer.lastLink(); link != nil {
		link.Close()
	}
	return nil
}

// Ready implements service.Agents.
func (s *Service) Ready(ctx context.Context, agent spec.Request) ([]run.Check, error) {
	return service.Call(ctx, s.Connection, callReady, withLocalValues(agent))
}

// Spawn implements service.Agents.
func (s *Service) Spawn(ctx context.Context, r api.SpawnRequest) (run.Status, error) {
	if err := s.checkKnowsCaps(ctx, r.Spec); err != nil {
		return run.Status{}, err
	}
	r.Spec = withLocalValues(r.Spec)
	return service.Call(ctx, s.Connection, callSpawn, r)
}

// Run always fails: a run can be tied only to a process on its own host.
func (s *Service) Run(context.Context, spec.Request, service.Foreground) (run.Status, error) {
	err := errors.New("cannot tie a run on another host to this process: use Spawn, or belay --host HOST run")
	return run.Status{}, err
}

// Restart implements service.Agents.
func (s *Service) Restart(ctx context.Context, r api.RestartRequest) (run.Status, error) {
	return service.Call(ctx, s.Connection, callRestart, r)
}

// Wake implements service.States.
func (s *Service) Wake(ctx context.Context, r api.WakeRequest) (api.WakeState, error) {
	return service.Call(ctx, s.Connection, callWake, r)
}

// Attach runs belay attach on the host, over a link of its own.
func (s *Service) Attach(ctx context.Context, t api.Target, terminal adapters.Terminal) error {
	// Find the run first, so that an error is returned and not only drawn on the terminal.
	location, err := service.Call(ctx, s.Connection, api.Locate, t)
	if err != nil {
		return err
	}
	if terminal.Ready != nil {
		terminal.Ready()
	}
	args := []string{
		"attach", location.Name,
		"--generation", strconv.Itoa(location.Generation),
		"--read-only=" + strconv.FormatBool(terminal.ReadOnly),
	}
	command := Command{Args: args, Stdin: terminal.In, Stdout: terminal.Out, Stderr: terminal.Out}
	exitCode, err := Run(ctx, s.transport, command)
	if err == nil && exitCode != 0 {
		return fmt.Errorf("cannot attach to %s on %s: belay attach exited with %d", location.Name, s.transport, exitCode)
	}
	return err
}

// Survey implements service.Teams.
func (s *Service) Survey(ctx context.Context) (api.Overview, error) {
	return service.Call(ctx, s.Connection, callSurvey, rpc.None{})
}

// Plan implements service.Teams. It sends only the agents that the plan depends on.
func (s *Service) Plan(ctx context.Context, r api.PlanRequest) (api.Plan, error) {
	if err := s.checkKnowsCaps(ctx, r.Spec); err != nil {
		return api.Plan{}, err
	}
	unrelated := func(st run.Status) bool { return st.Name != r.Spec.Name && st.Team != r.Spec.Origin.Team }
	r.Now.Agents = slices.DeleteFunc(slices.Clone(r.Now.Agents), unrelated)
	r.Spec = withLocalValues(r.Spec)
	return service.Call(ctx, s.Connection, callPlan, r)
}

// Apply implements service.Teams. It is not repeated after a lost link.
func (s *Service) Apply(ctx context.Context, r api.ApplyRequest) (run.Status, error) {
	r.Spec = withLocalValues(r.Spec)
	return service.CallOnce(ctx, s.Connection, api.Target{}, callApply, r)
}

// AddWorktree implements service.Teams. It sends no variables, since a worktree needs none.
func (s *Service) AddWorktree(ctx context.Context, agent spec.Request) error {
	agent.Env = nil
	_, err := service.Call(ctx, s.Connection, callAddWorktree, agent)
	return err
}

// RemoveWorktree implements service.Teams.
func (s *Service) RemoveWorktree(ctx context.Context, t api.Target) (api.WorktreeRemoval, error) {
	return service.Call(ctx, s.Connection, callRemoveWorktree, t)
}

// Evidence implements service.Evidence.
func (s *Service) Evidence(ctx context.Context, q api.RunQuery) ([]evidence.Evidence, error) {
	return service.Call(ctx, s.Connection, callEvidence, q)
}

// Inspect implements service.Evidence.
func (s *Service) Inspect(ctx context.Context, r api.InspectRequest) (service.Inspection, error) {
	return service.Call(ctx, s.Connection, callInspect, r)
}

// Refusals implements service.Evidence.
func (s *Service) Refusals(ctx context.Context, t api.Target) ([]run.Refused, error) {
	return service.Call(ctx, s.Connection, callRefusals, t)
}

// NewExport always fails: an export is written on the host that has the runs.
func (s *Service) NewExport(string) (service.Export, error) {
	return nil, errors.New("cannot export the runs of another host to this one: use belay --host HOST export")
}

// AwaitSupervisor implements service.Supervisor.
func (s *Service) AwaitSupervisor(ctx context.Context) error {
	_, err := service.Call(ctx, s.Connection, callAwait, rpc.None{})
	return err
}

// Shutdown implements service.Supervisor.
func (s *Service) Shutdown(ctx context.Context, grace time.Duration) (api.Overview, error) {
	return service.Call(ctx, s.Connection, callShutdown, grace)
}

// withLocalValues prepares a request for another host. Each variable that it names, and that is set here, gets
// the value that it has here.
func withLocalValues(agent spec.Request) spec.Request {
	agent.Elsewhere = true
	agent.Env = slices.Clone(agent.Env)
	agent.Passed = slices.Clone(agent.Passed)
	for i, name := range agent.Env {
		if value, set := os.LookupEnv(name); set && !strings.Contains(name, "=") {
			agent.Env[i] += "=" + value
			agent.Passed = append(agent.Passed, name)
		}
	}
	return agent
}
