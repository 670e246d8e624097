package local

import (
	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
)

// relendSSHAgent makes the launch settings of the next run with the caller's ssh agent, since the one that the last
// run had may have ended with its session. It returns none for an agent that is lent no ssh agent.
func (s *Service) relendSSHAgent(t api.Target) (*spec.Resolved, *spec.Secrets, error) {
	settings, _ := s.currentSettings(t) // the supervisor reports a damaged run
	if !settings.Policy.Sandbox.SSHAgent || !settings.Built.SSHAgent {
		return nil, nil, nil
	}
	secrets, err := runlog.LoadSecrets(s.dir.Agent(t.Name))
	if err != nil {
		return nil, nil, err
	}
	settings, secrets = resolve.RetakeSSH(settings, secrets, s.dir)
	return &settings, &secrets, nil
}
