package harness

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/profile"
)

// Launch is one start of an agent.
type Launch struct {
	// Program is argv[0], and Args are the rest of the user's command.
	Program string
	Args    []string
	// Home is the private home as the caller sees it.
	Home string
	// HomeInside and Dir are the home and the directory as the agent sees them.
	HomeInside, Dir string
	// Env is the agent's environment. Prepare takes the profile's ShellOnly variables out of it.
	Env       map[string]string
	Sandboxed bool
	// Hook is the absolute path of belay as the agent sees it.
	Hook string
	// Resume is a conversation's id, or empty.
	Resume string
	MCP    []profile.MCPServer
	// User is the user's own set-up of the harness.
	User UserConfig
	// Login is the folder of the shared login as the agent sees it, or empty.
	Login string
}

// Prepare writes the shells' and the profile's files in the private home. It returns
// all the arguments, without argv[0], and the K=V to add to the environment.
func (h *Harness) Prepare(l Launch) (args, env []string, err error) {
	root, err := os.OpenRoot(l.Home)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot open the agent's home: %w", err)
	}
	defer root.Close()
	private := home{root}
	if err := private.keepPath(l.Env["PATH"]); err != nil {
		return nil, nil, fmt.Errorf("cannot set up the shells in the agent's home: %w", err)
	}

	setup := h.profile.Launch
	given := l.Args
	var insert func([]string) ([]string, error)
	l.Args, insert = unwrap(h.profile.Name, l.Program, given)
	if len(l.Args) > 0 && slices.Contains(setup.Bare, l.Args[0]) {
		setup = profile.Setup{}
	}
	if err := private.moveToShell(setup.ShellOnly, l); err != nil {
		return nil, nil, fmt.Errorf("cannot set up the shells in the agent's home: %w", err)
	}
	loginEnv, err := private.shareLogin(h.profile, l.Login)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot give the agent the login of %s: %w", h.profile.Name, err)
	}
	if err := private.carry(l.User, setup.Files); err != nil {
		return nil, nil, fmt.Errorf("cannot give the agent your set-up of %s: %w", h.profile.Name, err)
	}
	args, env, err = scope{l, h.profile.Hooks}.prepare(setup, private)
	if len(args) == 0 {
		args = slices.Clone(given)
	} else if err == nil {
		args, err = insert(args)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot prepare %s: %w", h.profile.Name, err)
	}
	return args, append(env, loginEnv...), nil
}

func (s scope) prepare(setup profile.Setup, private home) (args, env []string, err error) {
	if s.Resume != "" && !isName(s.Resume) {
		return nil, nil, fmt.Errorf("%q is not a conversation id", s.Resume)
	}
	args, err = s.lines("launch.args", setup.Args)
	if err != nil {
		return nil, nil, err
	}
	env, err = s.lines("launch.env", setup.Env)
	if err != nil {
		return nil, nil, err
	}
	env = slices.DeleteFunc(env, func(kv string) bool {
		name, _, _ := strings.Cut(kv, "=")
		_, given := s.Env[name]
		return given
	})
	return args, env, s.writeFiles(setup.Files, private)
}

func (s scope) writeFiles(files []profile.File, private home) error {
	for _, f := range files {
		text, err := s.render(f.Path, f.Text)
		if err != nil {
			return err
		}
		if err := private.put(f, []byte(text), s.User.Settings[f.Path]); err != nil {
			return fmt.Errorf("%s in its home: %w", f.Path, err)
		}
	}
	return nil
}
