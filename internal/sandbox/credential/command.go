package credential

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/policies"
)

// commandTimeout leaves a person time to unlock a vault.
const commandTimeout = time.Minute

// A Runner runs credentials' commands outside the sandbox, with nothing in reach that an agent could have written.
type Runner struct {
	// Env is the operator's environment at the launch.
	Env map[string]string
	// Tainted reports whether an agent can write an absolute path or a link on the way to it, or could have.
	Tainted func(path string) bool
}

// Run returns what a command prints. Its errors hold nothing of the command or of its output.
func (r Runner) Run(ctx context.Context, command policies.Command) (string, error) {
	program, err := r.Check(command)
	if err != nil {
		return "", errors.New("its command is missing, or uses a file that an agent can write; belay restart says which")
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	var output limitedBuffer
	c := exec.CommandContext(ctx, program, command[1:]...)
	c.Dir, c.Env, c.Stdout = "/", r.environment(), &output
	// With no terminal of its own it cannot prompt in the agent's pane.
	c.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	c.Cancel = func() error { return syscall.Kill(-c.Process.Pid, syscall.SIGKILL) }
	// A daemon that it starts, such as gpg-agent, may keep the pipe open.
	c.WaitDelay = time.Second
	err = runTethered(c)
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return output.text.String(), nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", errors.New("its command took over a minute")
	case exited:
		return "", fmt.Errorf("its command failed (%s)", exit.ProcessState)
	}
	return "", errors.New("its command could not be run")
}

// runTethered runs a command that leads a process group, and has that group killed if this process dies first.
func runTethered(c *exec.Cmd) error {
	// The watcher reads the group's ID, and then waits for the end of a pipe that only this process holds.
	watcher := exec.Command("/bin/sh", "-c", `read -r group && { read -r _; kill -s KILL -- "-$group"; }`)
	watcher.Dir, watcher.Env, watcher.SysProcAttr = "/", []string{}, &syscall.SysProcAttr{Setsid: true}
	tether, err := watcher.StdinPipe()
	if err == nil {
		err = watcher.Start()
	}
	if err != nil {
		return err
	}
	defer func() {
		_ = watcher.Process.Kill()
		_ = watcher.Wait()
	}()
	if err := c.Start(); err != nil {
		return err
	}
	fmt.Fprintln(tether, c.Process.Pid)
	return c.Wait()
}

// Check returns the command's program. It refuses a command that names, in any word, a file or a program that an
// agent could have written.
func (r Runner) Check(command policies.Command) (program string, err error) {
	// What belay setup writes must work wherever belay is installed, so the keeper runs its own program for it.
	if len(command) > 2 && slices.Equal(command[:3], policies.Command{"belay", "setup", "secret"}) {
		return os.Executable()
	}
	path := r.path()
	var words []string
	for _, argument := range command {
		words = append(words, r.words(argument)...)
	}
	for _, word := range words {
		if !strings.Contains(word, "/") {
			word = find(word, path)
		}
		if err := r.checkPath(word); err != nil {
			return "", err
		}
	}
	program = r.expand(command[0])
	if !strings.Contains(program, "/") {
		program = find(program, path)
	}
	if _, err := exec.LookPath(program); err != nil || !filepath.IsAbs(program) {
		return "", hint.With(fmt.Errorf("there is no program %.100q where no agent can write", command[0]),
			"name it by its absolute path, outside every agent's write paths")
	}
	return program, r.checkPath(program)
}

func (r Runner) checkPath(path string) error {
	if strings.HasPrefix(path, "./") || strings.HasPrefix(path, "../") {
		return hint.With(fmt.Errorf("%.100s is relative, and the command does not run in the agent's directory", path),
			"keep what the command uses outside every agent's write paths, and name it in full")
	} else if filepath.IsAbs(path) && r.Tainted(path) {
		return hint.With(fmt.Errorf("an agent can write %s, and the command runs outside the sandbox", path),
			"keep what the command uses outside every agent's write paths")
	}
	return nil
}

// words cuts a text wherever a shell or a list of paths could, and expands the home and the variables in each piece.
func (r Runner) words(text string) (words []string) {
	const separators = " \t\n\"'`;|&<>()=:,"
	for word := range strings.FieldsFuncSeq(text, func(c rune) bool { return strings.ContainsRune(separators, c) }) {
		words = append(words, r.expand(word))
	}
	// A path with a space in it stands in quotes, or is the whole text.
	for quoted := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == '"' || c == '\'' || c == ':' }) {
		if path := r.expand(quoted); filepath.IsAbs(path) {
			words = append(words, path)
		}
	}
	return words
}

func (r Runner) expand(word string) string {
	if rest, inHome := strings.CutPrefix(word, "~/"); inHome {
		word = "$HOME/" + rest
	}
	return os.Expand(word, func(name string) string { return r.Env[name] })
}

// path returns the folders of PATH that no agent could have written.
func (r Runner) path() []string {
	return slices.DeleteFunc(filepath.SplitList(r.Env["PATH"]), func(dir string) bool {
		return !filepath.IsAbs(dir) || r.Tainted(dir)
	})
}

// find returns "" if no folder has the program.
func find(name string, path []string) string {
	for _, dir := range path {
		if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return found
		}
	}
	return ""
}

// environment leaves out each variable that leads to an agent's files, as PYTHONPATH or BASH_ENV can.
func (r Runner) environment() []string {
	env := []string{"PATH=" + strings.Join(r.path(), ":")}
	tainted := func(word string) bool { return filepath.IsAbs(word) && r.Tainted(word) }
	for name, value := range r.Env {
		if name != "PATH" && name != "PWD" && !slices.ContainsFunc(r.words(value), tainted) {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// limitedBuffer keeps enough to tell that a secret is too long.
type limitedBuffer struct{ text bytes.Buffer }

func (b *limitedBuffer) Write(p []byte) (int, error) {
	b.text.Write(p[:min(len(p), 2*MaxSize-b.text.Len())])
	return len(p), nil
}
