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
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/store/statedir"
)

// ProbeCommand is the argument that makes belay's executable run ServeProbe. A probe is a separate process,
// because a process that opens a sandbox later kills all its own descendants.
const ProbeCommand = "__probe"

const probeTimeout = 30 * time.Second

// Sandbox builds the agent's sandbox, with nothing in it, and takes it down again.
func Sandbox(ctx context.Context, r spec.Resolved, executable string) (c run.Check) {
	r.View = r.OriginView() // a clone may have yet to be made, and the trial runs nothing of the agent's
	request, err := json.Marshal(confine.SpecFor(r.Grants, r.Name, r.Network(r.Policy)))
	var reply []byte
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, 2*probeTimeout)
		defer cancel()
		cmd := exec.CommandContext(ctx, executable, ProbeCommand)
		cmd.Stdin = bytes.NewReader(request)
		cmd.Env = append(proc.DebugEnv(), "TMPDIR="+os.TempDir())
		reply, err = cmd.Output()
	}
	if err == nil {
		err = json.Unmarshal(reply, &c)
	}
	if err != nil {
		return Outcome("sandbox", "", hint.With(fmt.Errorf("cannot try the sandbox: %w", err),
			"check that %s can be run", executable))
	}
	return c
}

// ServeProbe is the child process that Sandbox starts. It reads a confine.Spec and writes a run.Check.
func ServeProbe(ctx context.Context, in io.Reader, out io.Writer) (err error) {
	var spec confine.Spec
	if err := json.NewDecoder(in).Decode(&spec); err != nil {
		return err
	}
	spec.Home, err = os.MkdirTemp("", "belay-probe-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, statedir.RemoveAll(spec.Home)) }()
	spec.Executable, err = os.Executable()
	if err != nil {
		return err
	}
	spec.Temp = spec.Home + "/tmp"
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	trial, err := confine.Try(ctx, spec)
	return json.NewEncoder(out).Encode(describeTrial(trial, err))
}

// describeTrial warns of a sandbox below level full, with each cause and its fix.
func describeTrial(t confine.Trial, err error) run.Check {
	c := Outcome("sandbox", "level "+t.Report.Level.String(), err)
	if err != nil || len(t.Causes) == 0 {
		return c
	}
	var lacks, causes, fixes []string
	for _, missing := range t.Report.Missing {
		name, _, _ := strings.Cut(missing, ":")
		lacks = append(lacks, name)
	}
	for _, cause := range t.Causes {
		causes = append(causes, cause.What)
		fixes = append(fixes, cause.Fix)
	}
	c.Result = run.Warn
	c.Detail += ", because " + strings.Join(causes, ", and ") + "; it lacks " + strings.Join(lacks, ", ")
	c.Fix = strings.Join(slices.Compact(fixes), "; or, short of level full: ")
	return c
}
