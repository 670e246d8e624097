package door

import "github.com/belay/belay/internal/sandbox/sshagent"

// SSHNetwork tells a lent ssh agent which hosts the agent may log in to.
func (d *Door) SSHNetwork() sshagent.Network {
	return sshagent.Network{Rules: d.rules.Network, Connected: d.gate.Connected, Dial: d.gate.Dial}
}
