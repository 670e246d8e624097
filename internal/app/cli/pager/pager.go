// Package pager shows long output at a terminal, through the pager that git would use.
package pager

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/trust"
)

// The shell's exit codes for a command that it cannot run.
const notExecutable, notFound = 126, 127

// A Pager is the operator's way to read output.
type Pager struct {
	// Colour means that the output may be coloured.
	Colour bool
	// command is for the shell. With none, the output goes straight to the terminal.
	command string
	// path is PATH, without the folders that an agent could have written.
	path string
}

// Find chooses as git does: by GIT_PAGER, the operator's own config, PAGER, and then less.
func Find() Pager {
	home, _ := os.UserHomeDir()
	user := git.Operator(home)
	user.Ledger = trust.Default()
	display := user.Display()
	dumb := os.Getenv("TERM") == "dumb" || os.Getenv("TERM") == ""
	p := Pager{Colour: !display.NoColour && !dumb && os.Getenv("NO_COLOR") == "", path: trustedPath(user.Ledger)}
	if command, set := os.LookupEnv("GIT_PAGER"); set {
		p.command = command
	} else if display.PagerSet {
		p.command = display.Pager
	} else if command, set := os.LookupEnv("PAGER"); set {
		p.command = command
	} else if _, err := user.Ledger.LookPath("less"); err == nil {
		p.command = "less"
	}
	if display.NoPager || p.command == "cat" {
		p.command = ""
	}
	return p
}

func trustedPath(ledger trust.Ledger) string {
	writable := ledger.EverWritable()
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		links := map[string]string{}
		target, _ := fspath.Resolve(dir, links)
		return !filepath.IsAbs(dir) || writable(target) || slices.ContainsFunc(slices.Collect(maps.Keys(links)), writable)
	})
	return cmp.Or(strings.Join(dirs, ":"), "/usr/bin:/bin")
}

// Show has write make the output, and returns when the reader has left the pager.
func (p Pager) Show(write func(io.Writer) error) error {
	buffered := func(w io.Writer) error {
		out := bufio.NewWriter(w)
		return cmp.Or(write(out), out.Flush())
	}
	if p.command == "" {
		return buffered(os.Stdout)
	}
	cmd := exec.Command("/bin/sh", "-c", p.command)
	cmd.Dir = "/" // a pager such as delta obeys the config of the repository that it runs in
	cmd.Env = slices.Concat([]string{"LESS=FRX", "LV=-c"}, os.Environ(), []string{"PATH=" + p.path})
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	// Ctrl-C belongs to the pager, which must not be left behind on the terminal.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGQUIT)
	defer signal.Stop(interrupts)
	if err := cmd.Start(); err != nil {
		return err
	}
	err = buffered(input)
	_ = input.Close()
	_ = cmd.Wait()
	if code := cmd.ProcessState.ExitCode(); code == notFound || code == notExecutable {
		return hint.With(fmt.Errorf("cannot run the pager %q", p.command), "GIT_PAGER=cat does without one")
	}
	if errors.Is(err, syscall.EPIPE) {
		return nil // the reader left before the end
	}
	return err
}
