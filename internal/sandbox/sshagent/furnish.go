package sshagent

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/model/spec"
)

// ConnectCommand is the argument that makes belay's executable run Connect.
const ConnectCommand = "__connect"

// Where things go in the agent's home. ~/.ssh is left to the agent and its policy.
const (
	folder     = ".belay/ssh"
	socketName = ".ssh-agent"
)

// maxSocketPath is the longest path by which ssh can reach a socket.
const maxSocketPath = 107

// A Home is an agent's home, by its path on the host and its path in the sandbox.
type Home struct{ Outside, Inside string }

// Furnish gives an agent an ssh command that connects through its keeper, and uses the operator's config and known
// hosts if there are any. belay is the executable's path in the sandbox. Furnish adds to the agent's variables, env.
//
// The command names its config with -F. Otherwise ssh would look for one in the home that passwd gives, and would
// refuse the system's files, whose owner has no name in a user namespace.
func Furnish(home Home, s spec.SSH, belay string, env map[string]string) error {
	program := findSSH(env["PATH"])
	if program == "" {
		return nil
	}
	dir := filepath.Join(home.Inside, folder)
	files := map[string]string{"config": mainConfig(home.Inside, belay), "known_hosts": s.KnownHosts}
	files[operatorsConfig] = ownKeys(home.Inside)
	maps.Copy(files, s.Files)
	root, err := os.OpenRoot(home.Outside)
	if err != nil {
		return err
	}
	defer root.Close()
	script := fmt.Sprintf("#!/bin/sh\nexec %s -F %s \"$@\"\n", scrub.ShellWord(program), scrub.ShellWord(dir+"/config"))
	err = errors.Join(
		root.RemoveAll(folder),
		root.MkdirAll(folder+"/bin", 0o700),
		root.WriteFile(folder+"/bin/ssh", []byte(script), 0o700),
	)
	for name, text := range files {
		text = strings.ReplaceAll(text, folderMark, dir)
		err = errors.Join(err, root.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	if err != nil {
		return fmt.Errorf("cannot put ssh's files in the agent's home: %w", err)
	}
	first, rest, _ := strings.Cut(env["PATH"], ":") // belay's own folder stays first
	env["PATH"] = first + ":" + dir + "/bin:" + rest
	env["GIT_SSH"] = cmp.Or(env["GIT_SSH"], dir+"/bin/ssh") // for a login shell that resets PATH
	return nil
}

// mainConfig puts the agent's own config first, since in ssh the first value wins. A host that the agent accepts
// goes in its own known_hosts.
func mainConfig(home, belay string) string {
	return fmt.Sprintf(`Include "%[1]s/.ssh/config"
Include "%[2]s/%[3]s"
UserKnownHostsFile "%[1]s/.ssh_known_hosts" "%[1]s/.ssh/known_hosts" "%[2]s/known_hosts"
UpdateHostKeys no
Match !host localhost,127.0.0.1,::1
ProxyCommand %[4]s %[5]s '%%h' %%p
`, home, folderMark, operatorsConfig, strings.ReplaceAll(scrub.ShellWord(belay), "%", "%%"), ConnectCommand)
}

// ownKeys stands in for the operator's config. It has ssh look for the usual keys in the agent's home.
func ownKeys(home string) (config string) {
	for _, name := range usualKeys {
		config += fmt.Sprintf("IdentityFile \"%s/.ssh/%s\"\n", home, name)
	}
	return config
}

// findSSH returns the ssh on the agent's PATH, or "". It runs only in the sandbox.
func findSSH(path string) string {
	for _, dir := range filepath.SplitList(path) {
		if program, err := exec.LookPath(dir + "/ssh"); err == nil && filepath.IsAbs(dir) {
			return program
		}
	}
	return ""
}

// Listen makes the socket for a Lender in the agent's home, and names it in the agent's variables.
// Call it before the agent starts.
func Listen(home Home, env map[string]string) (net.Listener, error) {
	path := filepath.Join(home.Inside, socketName)
	if len(path) > maxSocketPath {
		return nil, fmt.Errorf("the path of its socket is longer than %d bytes: %s", maxSocketPath, path)
	}
	if err := os.RemoveAll(filepath.Join(home.Outside, socketName)); err != nil {
		return nil, err
	}
	listener, err := unixsock.Listen(filepath.Join(home.Outside, socketName))
	if err == nil {
		env["SSH_AUTH_SOCK"] = path
	}
	return listener, err
}
