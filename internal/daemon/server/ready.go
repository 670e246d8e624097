package server

import (
	"context"
	"strings"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/agent/preflight"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
)

func (s *server) ready(_ context.Context, p api.SpawnParams) ([]run.Check, error) {
	_, checks := s.gate(order{recipe: p.Recipe, secrets: &p.Secrets})
	return append(checks, preflight.Budget(p.Recipe)), nil
}

// gate makes the checks that cost nothing. The keeper finds a spent budget
// itself, so that the run ends for that reason.
func (s *server) gate(o order) (adapters.Info, []run.Check) {
	r, dir := o.recipe, s.dir.Agent(o.recipe.Name)
	info, err := s.substrates.probe(s.ctx, r.Substrate)
	checks := []run.Check{preflight.Outcome("substrate", strings.TrimSpace(info.Substrate+" "+info.Version), err)}
	if err == nil {
		checks = append(checks, preflight.Tier(r, info))
	}
	var secrets spec.Secrets
	if o.secrets != nil {
		secrets = *o.secrets
	} else {
		secrets, _ = runlog.LoadSecrets(dir) // the keeper says why they cannot be read
	}
	checks = append(checks, preflight.Harness(r), preflight.Auth(r, secrets, dir.Home()))
	checks = append(checks, preflight.Skills(r)...)
	checks = append(checks, preflight.Encryption(s.dir.Keyring())...)
	if r.Identity == "" {
		checks = append(checks, preflight.Outcome("hub", "the embedded one", s.hubErr))
	}
	return info, checks
}
