package briefing

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

// An Order asks for a handoff. Empty fields are taken from the agent's last run, if it has had one.
type Order struct {
	Role, Task, Instructions, Session string
	Skills                            []string
}

// Write writes the handoff. store must act as the operator.
func (o Order) Write(ctx context.Context, a statedir.Agent, store memory.Client) (Handoff, error) {
	b, secrets, may, err := lastRun(a)
	if err == nil && o.Skills != nil {
		b.Skills, err = resolve.LoadSkills(o.Skills, ".")
	}
	if err == nil {
		b.Standing, err = memory.Standing.Call(ctx, store, b.Name)
	}
	if err != nil {
		return Handoff{}, err
	}
	if !may.ReadShared {
		b.Standing = slices.DeleteFunc(b.Standing, func(r memory.Record) bool { return r.Scope != memory.Personal })
	}
	b.Seat.Role = cmp.Or(o.Role, b.Seat.Role)
	b.Seat.Task = cmp.Or(o.Task, b.Seat.Task)
	b.Seat.Instructions = cmp.Or(o.Instructions, b.Seat.Instructions)
	return Handoffs(a.State().Handoffs()).Write(b, cmp.Or(o.Session, "none"), secrets.Redact)
}

func lastRun(a statedir.Agent) (Briefing, spec.Secrets, policies.Memory, error) {
	seat := spec.Seat{Role: spec.DefaultRole(a.Name()), ReportsTo: "operator", Task: spec.DefaultTask}
	b := Briefing{Name: a.Name(), Seat: seat}
	last, err := a.Latest()
	if last == "" {
		return b, spec.Secrets{}, policies.Default().Memory, err
	}
	r, err := runlog.LoadRecipe(last)
	secrets, secretsErr := runlog.LoadSecrets(a)
	if errors.Is(secretsErr, fs.ErrNotExist) { // a foreground run's secrets are removed when it ends
		secretsErr = nil
	}
	b.Seat, b.Skills = r.Seat, r.Skills
	b.Seat.Instructions = spec.Expand(b.Seat.Instructions, "none", last.Generation(), a.Home())
	return b, secrets, r.Policy.Memory, errors.Join(err, secretsErr)
}
