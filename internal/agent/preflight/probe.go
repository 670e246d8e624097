package preflight

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

// ProbeCommand is the argument that makes belay's executable run ServeProbe. A
// probe is a process of its own, since whoever opens a sandbox sweeps all below itself.
const ProbeCommand = "__probe"

const probeTimeout = 30 * time.Second

// Sandbox builds the recipe's sandbox, with nothing in it, and takes it down again.
func Sandbox(ctx context.Context, r spec.Resolved, executable string) (c run.Check) {
	spec, err := json.Marshal(confine.SpecFor(r.Grants, r.Name, r.Network(r.Policy)))
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, 2*probeTimeout)
		defer cancel()
		cmd := exec.CommandContext(ctx, executable, ProbeCommand)
		cmd.Stdin, cmd.Env = bytes.NewReader(spec), append(proc.DebugEnv(), "TMPDIR="+os.TempDir())
		spec, err = cmd.Output()
	}
	if err == nil {
		err = json.Unmarshal(spec, &c)
	}
	if err != nil {
		return Outcome("sandbox", "", hint.With(fmt.Errorf("cannot try the sandbox: %w", err),
			"check that %s can be run", executable))
	}
	return c
}

// ServeProbe answers Sandbox.
func ServeProbe(ctx context.Context, in io.Reader, out io.Writer) (err error) {
	var spec confine.Spec
	if err := json.NewDecoder(in).Decode(&spec); err != nil {
		return err
	}
	if spec.Home, err = os.MkdirTemp("", "belay-probe-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, statedir.RemoveAll(spec.Home)) }()
	if spec.Executable, err = os.Executable(); err != nil {
		return err
	}
	spec.Temp = spec.Home + "/tmp"
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	report, err := confine.Try(ctx, spec)
	c := Outcome("sandbox", "level "+report.Level.String(), err)
	if err == nil && report.Level < policies.Full {
		var names []string
		for _, missing := range report.Missing {
			name, _, _ := strings.Cut(missing, ":")
			names = append(names, name)
		}
		c.Result, c.Detail = run.Warn, c.Detail+", which lacks "+strings.Join(names, ", ")
		c.Fix = "level full needs user namespaces, and a policy that allows it"
	}
	return json.NewEncoder(out).Encode(c)
}
