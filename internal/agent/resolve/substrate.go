package resolve

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/belay/belay/adapters/herdr"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
)

func (c *capture) findSubstrate() (err error) {
	name, socket, _ := strings.Cut(c.spec.Substrate, ":")
	if name == "" || name == "auto" {
		name = "builtin"
		if os.Getenv("HERDR_ENV") == "1" {
			name = "herdr"
		} else if _, err := c.lookOutside("tmux"); err == nil {
			name = "tmux"
		}
	}
	s := spec.Substrate{Name: name}
	switch {
	case name == "herdr" && socket == "":
		socket = herdr.Socket(os.Getenv)
	case name == "tmux" || name == "minimux" && socket == "":
		s.Program, err = c.lookOutside(name)
		if errors.Is(err, exec.ErrNotFound) {
			return hint.With(fmt.Errorf("cannot find %s on PATH", name), "install it, or use --substrate builtin")
		}
		if err != nil {
			return err
		}
	case name != "herdr" && (name != "builtin" && name != spec.Plain || socket != ""):
		return hint.With(fmt.Errorf("unknown substrate %q", c.spec.Substrate),
			"use %s or %s", strings.Join(spec.Hosting, ", "), spec.Plain)
	}
	if socket != "" {
		if err := c.ledger.Check(socket); err != nil {
			return fmt.Errorf("cannot use the socket %s: %w", socket, err)
		}
		s.Socket, err = filepath.Abs(socket)
	}
	c.Substrate = s
	return err
}

// lookOutside finds a program that runs outside the sandbox, and so must be out of the agent's reach.
func (c *capture) lookOutside(name string) (string, error) {
	var writable []string
	for _, path := range c.absolute(c.Policy.Sandbox.Write) {
		writable = append(writable, fspath.Real(path))
	}
	return c.ledger.LookPath(name, writable...)
}
