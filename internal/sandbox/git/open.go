package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
)

// A Repo is the operator's repository, opened so that belay can read and add objects and move refs. Git runs on a
// temporary git directory that has the repository's objects and nothing else: no config, hook, ref, graft or
// replacement. So git takes only object names, and a ref is read with [Repo.Ref].
type Repo struct {
	Checkout
	own, program string
	// partial means that the repository may lack objects that a remote has promised.
	partial bool
	killed  atomic.Pointer[error]
}

// Open opens the repository whose work tree holds dir. The caller must close it.
func (s Store) Open(dir string) (*Repo, error) {
	c, ok := s.Locate(dir)
	if !ok {
		return nil, fmt.Errorf("%s is not in a git repository", dir)
	}
	return c.open()
}

// OpenGitDir opens a repository by its git directory. It need not have a work tree.
func (s Store) OpenGitDir(gitDir string) (*Repo, error) {
	if _, err := os.Stat(gitDir + "/objects"); err != nil {
		return nil, fmt.Errorf("%s is not a git directory: %w", gitDir, err)
	}
	return Checkout{Top: gitDir, GitDir: gitDir, Common: gitDir, store: s}.open()
}

func (c Checkout) open() (*Repo, error) {
	config := repository{gitDir: c.Common, common: c.Common}.config(User{})
	if config.last("extensions.refstorage") == "reftable" {
		return nil, hint.With(fmt.Errorf("%s keeps its refs in a reftable, which belay cannot write", c.Top),
			"run git refs migrate --ref-format=files")
	}
	if c.store.everWritable(c.Common + "/objects") {
		if err := c.checkObjects(); err != nil {
			return nil, err
		}
	}
	program, err := c.program()
	if err != nil {
		return nil, err
	}
	r := &Repo{Checkout: c, program: program, partial: config.isPartial()}
	if r.own, err = c.ownGitDir(""); err != nil {
		r.Close()
		return nil, err
	}
	own := "[core]\nrepositoryformatversion = 1\nquotePath = false\ncommitGraph = false\nuntrackedCache = false\n" +
		"fsync = committed\nfsyncMethod = batch\n[gc]\nauto = 0\n"
	if config.last("extensions.objectformat") == "sha256" {
		own += "[extensions]\nobjectformat = sha256\n"
	}
	if r.partial {
		own += "[remote \"absent\"]\npromisor = true\n"
	}
	err = os.WriteFile(r.own+"/config", []byte(own), 0o600)
	if shallow := readStart(c.Common+"/shallow", maxPackedRefs); len(shallow) > 0 {
		err = errors.Join(err, os.WriteFile(r.own+"/shallow", shallow, 0o600))
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (c *config) isPartial() bool {
	for _, e := range c.applying {
		if section, _, name := e.split(); section == "remote" && name == "promisor" && e.on() {
			return true
		}
	}
	return c.last("extensions.partialclone") != ""
}

// Close removes the temporary git directory.
func (r *Repo) Close() { _ = os.RemoveAll(r.own) }

// Temp is a folder for the caller's own files, such as an index, which Close removes.
func (r *Repo) Temp() string { return r.own }

// A Call is one run of git.
type Call struct {
	Args   []string
	Stdin  io.Reader
	Stdout io.Writer
	// WorkTree and Index are absolute paths. With no WorkTree, git takes the repository for bare.
	WorkTree, Index string
	// Env are further variables, as NAME=VALUE.
	Env []string
}

// Run runs git with none of the caller's settings or variables. It can fetch nothing. See [ExitCode].
func (r *Repo) Run(ctx context.Context, c Call) error {
	cmd := exec.CommandContext(ctx, r.program, c.Args...)
	cmd.Args[0] = "git"
	cmd.Dir = r.own
	cmd.Env = []string{
		"GIT_DIR=" + r.own, "HOME=" + r.own, "PATH=" + filepath.Dir(r.program) + ":/usr/bin:/bin", "LC_ALL=C",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1",
		"GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1",
	}
	if c.WorkTree != "" {
		cmd.Dir = c.WorkTree
		cmd.Env = append(cmd.Env, "GIT_WORK_TREE="+c.WorkTree)
	} else {
		cmd.Env = append(cmd.Env, "GIT_CONFIG_PARAMETERS='core.bare=true'", "GIT_IMPLICIT_WORK_TREE=0")
	}
	if c.Index != "" {
		cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+c.Index)
	}
	cmd.Env = append(cmd.Env, c.Env...)
	var complaint bounded
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, c.Stdout, &complaint
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("git %s: %w", c.Args[0], ctx.Err())
	}
	err = fmt.Errorf("git %s: %w: %s", c.Args[0], err, scrub.Line(strings.TrimSpace(complaint.text.String()), 600))
	if ExitCode(err) < 0 && !lostItsReader(cmd.ProcessState) {
		r.killed.CompareAndSwap(nil, &err)
	}
	return err
}

// lostItsReader reports whether git ended well, or only because the caller had read enough.
func lostItsReader(state *os.ProcessState) bool {
	if state == nil {
		return false
	}
	status, _ := state.Sys().(syscall.WaitStatus)
	return state.Success() || status.Signal() == syscall.SIGPIPE
}

// Killed returns the error of the first git that was killed or could not start, or nil. Many questions to git take a
// failure for a no, so what was concluded since then may be wrong. No ref moves through such a Repo.
func (r *Repo) Killed() error {
	if err := r.killed.Load(); err != nil {
		return *err
	}
	return nil
}

// Capture runs a Call that has no Stdout, and returns what git printed, even if it failed.
func (r *Repo) Capture(ctx context.Context, c Call) (string, error) {
	var out bounded
	c.Stdout = &out
	err := r.Run(ctx, c)
	return out.text.String(), err
}

// Output runs git, and returns what it printed without the final newline.
func (r *Repo) Output(ctx context.Context, args ...string) (string, error) {
	out, err := r.Capture(ctx, Call{Args: args})
	return strings.TrimSuffix(out, "\n"), err
}

// ExitCode returns git's exit code from an error of [Repo.Run]: 0 for nil, and -1 if git did not exit.
func ExitCode(err error) int {
	if err == nil {
		return 0
	}
	if exit := new(*exec.ExitError); errors.As(err, exit) {
		return (*exit).ExitCode()
	}
	return -1
}

// IsObjectName reports whether text is the full name of an object.
func IsObjectName(text string) bool { return objectName().MatchString(text) }

func checkObjectNames(names ...string) error {
	for _, name := range names {
		if !IsObjectName(name) {
			return fmt.Errorf("%.100q is not the name of a git object", name)
		}
	}
	return nil
}
