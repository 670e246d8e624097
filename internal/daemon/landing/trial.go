package landing

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/child"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

// TrialCommand is the argument that makes belay's executable call [ServeTrial].
const TrialCommand = "__land-check"

// trialPatience is how long a trial that is cut off gets to clear up.
const trialPatience = time.Minute

// A Verdict is the result of a check that ran, or whose setup failed. If it has passed, it has an exit code.
type Verdict struct {
	run.TurnCheck
	// Sandbox is the level that it ran at.
	Sandbox policies.Level `json:"sandbox,omitzero"`
	// LeftOut names the parts of the tree that its checkout lacked.
	LeftOut []string `json:"left_out,omitempty"`
}

// Conditions are the limits of the agent whose work is checked.
type Conditions struct {
	// Agent has a Clone, and the policy that was in force last.
	Agent   spec.Resolved `json:"agent"`
	Secrets spec.Secrets  `json:"secrets"`
	// Allowed are the hosts that the operator allowed beside the policy.
	Allowed []policies.Rule `json:"allowed"`
	// Lost names the variables that the agent had, and that Secrets lacks.
	Lost []string `json:"-"`
}

// A trial is what the child process is asked to do.
type trial struct {
	Conditions
	State      statedir.Dir `json:"state"`
	Executable string       `json:"executable"`
	// Dir is an empty folder for the child to use.
	Dir     string `json:"dir"`
	Commit  string `json:"commit"`
	Command string `json:"command"`
}

type trialReply struct {
	Verdict Verdict `json:"verdict"`
	Error   string  `json:"error,omitempty"`
}

// Trials returns a [Job.Try] that checks commits in sandboxes like the agent's own.
//
// Each runs in a child process. Below level full, closing a sandbox ends every confined process beneath its owner, and
// the caller may have agents there. The child does not outlive the caller.
func (l Lander) Trials(c Conditions) func(ctx context.Context, commit, command string) (Verdict, error) {
	return func(ctx context.Context, commit, command string) (Verdict, error) {
		scratch := l.Dir.Landing(c.Agent.Clone.Common).Scratch()
		if err := os.MkdirAll(scratch, 0o700); err != nil {
			return Verdict{}, err
		}
		dir, err := os.MkdirTemp(scratch, "")
		if err != nil {
			return Verdict{}, err
		}
		defer func() { _ = statedir.RemoveAll(dir) }() // the next landing removes what is left
		executable, err := l.Dir.Install(l.Executable) // a sandbox can run only this copy
		if err != nil {
			return Verdict{}, err
		}
		t := trial{Conditions: c, State: l.Dir, Executable: executable, Dir: dir, Commit: commit, Command: command}
		return t.start(ctx)
	}
}

func (t trial) start(ctx context.Context) (Verdict, error) {
	cmd := exec.CommandContext(ctx, t.Executable, TrialCommand)
	cmd.Env = os.Environ()
	for name, value := range t.Secrets.Keeper {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if t.Secrets.Certificates != nil {
		cmd.Env = append(cmd.Env, "SSL_CERT_FILE="+t.Dir+"/certificates.pem")
		if err := os.WriteFile(t.Dir+"/certificates.pem", t.Secrets.Certificates, 0o600); err != nil {
			return Verdict{}, err
		}
	}
	var out, complaint strings.Builder
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", &out, &complaint
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := child.Run(cmd, t, trialPatience); err != nil {
		return Verdict{}, fmt.Errorf("%w: %s", err, scrub.Line(t.Secrets.Redact(complaint.String()), 400))
	}
	var reply trialReply
	if err := json.Unmarshal([]byte(out.String()), &reply); err != nil {
		return Verdict{}, err
	}
	if reply.Error != "" {
		return Verdict{}, errors.New(reply.Error)
	}
	return reply.Verdict, nil
}

// ServeTrial is the child process of a check.
func ServeTrial(ctx context.Context) error { return child.Receive(ctx, serveTrial) }

func serveTrial(ctx context.Context, t trial) error {
	syscall.Umask(t.Secrets.Umask)
	var reply trialReply
	var err error
	if reply.Verdict, err = t.run(ctx); err != nil {
		reply.Error = t.Secrets.Redact(err.Error())
	}
	return json.NewEncoder(os.Stdout).Encode(reply)
}
