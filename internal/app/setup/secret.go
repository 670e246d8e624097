package setup

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/belay/belay/internal/agent/cliconfig"
	"github.com/belay/belay/internal/agent/usertools"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/sandbox/credential"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// SecretCommand is the subcommand of belay setup that prints a Secret.
const SecretCommand = "secret"

// Secret reads a credential's value from where a tool keeps it. For git, the name is the URL of a remote. For an
// MCP server, the names are its file, its own name, the header and the host.
func Secret(ctx context.Context, ledger trust.Ledger, tool string, names ...string) (string, error) {
	if tool == cliconfig.SecretTool && len(names) == 4 {
		if ledger.Tainted(names[0]) {
			return "", fmt.Errorf("cannot take a secret from %s: an agent can write it", names[0])
		}
		return cliconfig.HeaderSecret(ledger, names[0], names[1], names[2], names[3])
	} else if len(names) != 1 {
		return "", fmt.Errorf("cannot find a secret of %.20q by %d names", tool, len(names))
	}
	name := names[0]
	m := machine{User: usertools.Current(ledger), scratch: os.TempDir()}
	if tool == "git" {
		return m.gitSecret(ctx, name)
	}
	for _, secret := range m.Read(tool).Secrets {
		if secret.Name == name {
			return secret.Value, nil
		}
	}
	return "", hint.With(fmt.Errorf("cannot find the secret %.64q in the settings of %.20q", name, tool),
		"log in with that tool, and run belay setup again")
}

// gitSecret asks the user's credential helper. It gives "USER:PASSWORD", unless the URL has the user.
func (m *machine) gitSecret(ctx context.Context, remote string) (string, error) {
	u, err := url.Parse(remote)
	program := m.program("git")
	if err != nil || program == "" {
		return "", fmt.Errorf("cannot ask git for the login of %.200q", remote)
	}
	if err := m.checkHelpers(); err != nil {
		return "", fmt.Errorf("cannot ask git for the login of %s: %w", u.Host, err)
	}
	cmd := m.command(ctx, program, "credential", "fill")
	cmd.Env = append(cmd.Env, "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS=", "GCM_INTERACTIVE=never")
	cmd.Stdin = strings.NewReader("url=" + u.String() + "\n\n")
	out, _ := cmd.Output()
	answer := map[string]string{}
	for line := range strings.Lines(string(out)) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		answer[key] = value
	}
	switch {
	case answer["password"] == "":
		return "", hint.With(fmt.Errorf("git has no login for %s", u.Host), "push or fetch there once yourself")
	case u.User != nil:
		return answer["password"], nil
	}
	return answer["username"] + ":" + answer["password"], nil
}

// checkHelpers refuses git's credential helpers if an agent could have chosen or written one. An agent's request is
// what makes them run, outside its sandbox.
func (m *machine) checkHelpers() error {
	user := git.Operator(m.Home)
	user.Ledger = m.Ledger
	helpers, err := user.CredentialHelpers()
	if err != nil {
		return err
	}
	runner := credential.Runner{Env: m.Env, Tainted: func(path string) bool { return m.Ledger.Tainted(path) }}
	_, err = runner.Check(append(policies.Command{"/bin/sh"}, helpers...))
	return err
}
