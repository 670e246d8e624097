package keeper

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/sshagent"
	"github.com/belay/belay/policies"
)

// offerSSH gives the agent an ssh that works in its sandbox, and lends it the operator's ssh agent if the policy says
// so. It adds to the agent's variables. What fails is recorded, and the agent starts without it.
func (k *keeper) offerSSH(env map[string]string) {
	lends := k.recipe.Built.SSHAgent
	if !lends && (k.box.Report.Level == policies.None || !sshagent.MayBeUsed(k.rules.Network())) {
		return
	}
	leave := func(subject, reason, fix string) {
		note := run.LeftOut{Kind: spec.LeftOutSandbox, Subject: subject, Reason: reason, Fix: fix, Public: true}
		k.journal.RecordOrLog(note)
	}
	home := sshagent.Home{Outside: k.dir.Agent().Home(), Inside: k.box.Inside.Home}
	if err := sshagent.Furnish(home, k.secrets.SSH, k.box.Inside.Executable, env); err != nil {
		leave("ssh's settings", err.Error(), "belay rm "+k.recipe.Name)
	}
	if !lends || k.secrets.SSH.Socket == "" {
		return
	}
	if slices.ContainsFunc(k.box.Report.Missing, func(m string) bool { return strings.HasPrefix(m, "own-sockets:") }) {
		leave("your ssh agent", "this sandbox cannot give the agent Unix sockets", "belay doctor")
		return
	}
	listener, err := sshagent.Listen(home, env)
	if err != nil {
		leave("your ssh agent", err.Error(), "use a shorter name, or a shorter BELAY_STATE")
		return
	}
	refused := recordOnce(maxNotes, k.journal.RecordOrLog)
	lender := &sshagent.Lender{
		SSH:     k.secrets.SSH,
		Network: k.door.SSHNetwork(),
		Used:    func(use run.SSHAgentUsed) error { return k.journal.Record(use) },
		Refused: func(note spec.LeftOut) { refused(run.LeftOut(note)) },
	}
	k.services.Go(func() { lender.Serve(k.stop.door, listener) })
}
