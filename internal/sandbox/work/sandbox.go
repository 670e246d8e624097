package work

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/child"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/sandbox/limits"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

const (
	// SandboxCommand is the argument that makes belay's executable run [ServeSandbox].
	SandboxCommand = "__clone-sandbox"
	// Self, as the first argument of a command for [Config.Run], is belay's executable.
	Self = "belay"

	maxComplaint = 4 << 10
	killTimeout  = 30 * time.Second
)

// Config describes an agent that has a clone.
type Config struct {
	Agent   spec.Resolved
	Secrets spec.Secrets
	Dir     statedir.Agent
	// Executable is the path of belay.
	Executable string
	// InProcess opens the sandbox in this process, and not in a child. It is for a keeper: below level full,
	// closing a sandbox kills every confined process below the caller that is in no other sandbox of the caller's.
	InProcess bool
}

// ConfigOf describes the agent of a run.
func ConfigOf(r statedir.Run, executable string) (Config, error) {
	settings, err := runlog.LoadRecipe(r)
	if err == nil && settings.Clone == nil {
		err = fmt.Errorf("%s has no clone", r.Agent().Name())
	}
	secrets, _ := runlog.LoadSecrets(r.Agent()) // those of a foreground run go with it, and git needs only a PATH
	return Config{Agent: settings, Secrets: secrets, Dir: r.Agent(), Executable: executable}, err
}

// A job is a command, and the sandbox to run it in.
type job struct {
	Spec   confine.Spec
	Limits limits.Limits
	Given  map[string]string
	Argv   []string
}

// Run runs a command in a fresh sandbox with the agent's paths, an empty home, no network and none of the agent's
// keys. It returns when all the command's processes are gone. The command starts in the agent's directory.
func (c Config) Run(ctx context.Context, argv []string, stdin io.Reader, stdout io.Writer) error {
	scratch := filepath.Join(c.Dir.WorkScratch(), rand.Text()[:8])
	defer func() { _ = statedir.RemoveAll(scratch) }() // what is left goes with the agent
	j := c.job(scratch, argv)
	if err := os.MkdirAll(j.Spec.Home, 0o700); err != nil {
		return err
	}
	if c.InProcess {
		return j.run(ctx, stdin, stdout)
	}
	return j.runInChild(ctx, stdin, stdout)
}

func (c Config) job(scratch string, argv []string) job {
	grants := c.Agent.Grants
	grants.Login, grants.View.Caches = "", nil
	// Git adds objects even if the policy lets the agent write only some of the files.
	if gitDir := c.Agent.Clone.Path + "/.git"; !grants.View.Writable(gitDir) {
		grants.View.Write = append(slices.Clone(grants.View.Write), gitDir)
	}
	policy := c.Agent.Policy
	s := confine.SpecFor(grants, c.Dir.Name(), policies.Network{Open: policy.Network.Open})
	s.Executable, s.Home, s.Temp = c.Executable, scratch+"/home", scratch+"/tmp"
	given := map[string]string{"TERM": "dumb", "PATH": os.Getenv("PATH")}
	for _, name := range []string{"PATH", "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL"} {
		if value, ok := c.Secrets.Agent[name]; ok {
			given[name] = value
		}
	}
	bounds := limits.Limits{Memory: policy.Limits.Memory.Bytes, Processes: policy.Limits.Processes}
	return job{Spec: s, Limits: bounds, Given: given, Argv: argv}
}

// runInChild has a child open the sandbox.
func (j job) runInChild(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	cmd := exec.CommandContext(ctx, j.Spec.Executable, SandboxCommand)
	var complaint lastBytes
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = "/", stdin, stdout, &complaint
	if err := child.Run(cmd, j, killTimeout); err != nil {
		return complaint.explain(ctx, err)
	}
	return nil
}

// ServeSandbox is the child of [Config.Run].
func ServeSandbox(ctx context.Context) error {
	return child.Receive(ctx, func(ctx context.Context, j job) error { return j.run(ctx, os.Stdin, os.Stdout) })
}

// lastBytes keeps the end of a command's errors.
type lastBytes struct{ text []byte }

func (l *lastBytes) Write(p []byte) (int, error) {
	l.text = append(l.text, p...)
	l.text = l.text[max(len(l.text)-maxComplaint, 0):]
	return len(p), nil
}

// explain returns the cause of a failure, in the command's own words if it had any.
func (l *lastBytes) explain(ctx context.Context, failure error) error {
	switch said := string(bytes.TrimSpace(l.text)); {
	case ctx.Err() != nil:
		return ctx.Err()
	case said != "":
		return errors.New(scrub.Line(strings.TrimPrefix(said, "belay: "), 600))
	}
	return failure
}
