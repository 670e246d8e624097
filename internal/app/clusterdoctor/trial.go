package clusterdoctor

import (
	"context"
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/app/doctor"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/daemon/cluster/podspec"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/control"
	"github.com/belay/belay/supervisor"
)

// TrialCommand is the hidden command that runs ServeTrial.
const TrialCommand = "__doctor-trial"

const (
	// messageFile becomes the pod's termination message, of which the kubelet keeps 4 KB.
	messageFile = "/dev/termination-log"
	// maxDetail keeps the checks within that.
	maxDetail = 600
	// A connection that a NetworkPolicy drops takes all of forbiddenTimeout to fail.
	linkTimeout      = 10 * time.Second
	forbiddenTimeout = 3 * time.Second
)

// A trial is what the trial pod is to test.
type trial struct {
	// Controller is the address that agents' pods dial. Forbidden is one on which the controller's pod also listens.
	Controller string `json:"controller"`
	Forbidden  string `json:"forbidden"`
	Level      string `json:"level"`
	Program    string `json:"program,omitempty"`
	// Version is that of the controller's belay.
	Version string `json:"version"`
}

// ServeTrial makes the checks in the trial pod, and leaves them in its termination message.
func ServeTrial(ctx context.Context, c *supervisor.Client, argument string) error {
	var t trial
	if err := json.Unmarshal([]byte(argument), &t); err != nil {
		return err
	}
	local := doctor.Agent(ctx, c, supervisor.Spec{Name: "doctor", Dir: podspec.WorkDir, Command: []string{"sh"}})
	checks := append([]run.Check{t.checkImage(), judgeSandbox(t.Level, local)}, t.checkNetwork(ctx)...)
	for i := range checks {
		checks[i].Detail = scrub.Line(checks[i].Detail, maxDetail)
	}
	text, err := json.Marshal(checks)
	if err != nil {
		return err
	}
	return os.WriteFile(messageFile, text, 0o644)
}

func isInstalled(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

func (t trial) checkImage() run.Check {
	const name, fix = "image", "add it to the image; packaging/Containerfile is one to start from"
	for _, program := range []string{"sh", "git", t.Program} {
		if program != "" && !isInstalled(program) {
			return failed(name, "it has no "+program+" on its PATH", fix)
		}
	}
	if control.Build() != t.Version {
		return warned(name, "it has belay "+control.Build()+", and the controller has "+t.Version,
			"build both images with one belay, and give each build a new tag")
	}
	found := slices.DeleteFunc(slices.Clone(doctor.KnownCLIs), func(cli string) bool { return !isInstalled(cli) })
	if len(found) == 0 && t.Program == "" {
		return warned(name, "it has no agent CLI that belay knows", fix)
	}
	if t.Program != "" && !slices.Contains(found, t.Program) {
		found = append(found, t.Program)
	}
	return passed(name, "it has belay, git, %s", strings.Join(found, ", "))
}

// judgeSandbox compares the sandbox that could be built, among a launch's checks, with the installation's level.
func judgeSandbox(level string, checks []run.Check) run.Check {
	const name = "sandbox"
	at := slices.IndexFunc(checks, func(c run.Check) bool { return c.Name == name || c.Name == "launch" })
	if at < 0 {
		return failed(name, "it was not tried", "")
	}
	c := checks[at]
	c.Name = name
	if c.Result != run.Warn {
		return c
	}
	if level == podspec.LevelFull {
		return failed(name, "it was installed for level full, and has "+c.Detail, c.Fix)
	}
	_, lacks, _ := strings.Cut(c.Detail, "; it lacks ")
	// Level full is always refused here, and that is the first cause. Any other is news.
	if strings.Contains(c.Detail, ", and ") || !strings.HasPrefix(c.Detail, "level landlock") {
		return c
	}
	getfd := "but not pidfd_getfd, which --seccomp-profile allows"
	if allowsGetfd() {
		getfd = "and pidfd_getfd"
	}
	return passed(name, "level landlock with the syscall proxy %s; only --level full adds %s", getfd, lacks)
}

func (t trial) checkNetwork(ctx context.Context) []run.Check {
	if err := dial(ctx, t.Controller, linkTimeout); err != nil {
		return []run.Check{failed("link", "an agent's pod cannot reach the controller: "+err.Error(),
			"check the Service "+podspec.ControllerName+", kube-proxy and the namespace's other NetworkPolicies")}
	}
	link := passed("link", "an agent's pod reaches the controller at %s", t.Controller)
	if dial(ctx, t.Forbidden, forbiddenTimeout) == nil {
		return []run.Check{link, warned("network",
			"the NetworkPolicies are not enforced: an agent's pod reached a port that they forbid, "+
				"so other pods may reach an agent's servers",
			"use a network plugin that enforces them, such as Calico or Cilium, and remove any policy that allows all")}
	}
	return []run.Check{link, passed("network", "an agent's pod could not reach a port that the NetworkPolicies forbid")}
}

func dial(ctx context.Context, address string, timeout time.Duration) error {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}
