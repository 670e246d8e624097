package resolve

import (
	"encoding/pem"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// A shell is an operator with a home, a project and a state directory under one root.
type shell struct {
	*testing.T
	root  string
	state statedir.Dir
}

func newShell(t *testing.T, files map[string]string) shell {
	root := fspath.Real(t.TempDir())
	tree(t, root, map[string]string{"project/x": "", "home/x": "", "state/x": ""})
	tree(t, root, files)
	t.Setenv("HOME", root+"/home")
	t.Setenv("GIT_CONFIG_GLOBAL", root+"/home/.gitconfig")
	return shell{t, root, statedir.Dir(root + "/state")}
}

func (s shell) launch(policy string) (spec.Resolved, spec.Secrets) {
	s.Helper()
	p, err := policies.Parse("policy", []byte(policy))
	if err != nil {
		s.Fatal(err)
	}
	request := Spec{Name: "a", Command: []string{"cat"}, Dir: s.root + "/project", Rules: &p, Substrate: "builtin"}
	c, secrets, err := Capture(request, s.state)
	if err != nil {
		s.Fatal(err)
	}
	return c.Resolved, secrets
}

func TestACommandIsKeptOnlyTheSecretsThatItMayNeed(t *testing.T) {
	s := newShell(t, map[string]string{
		"home/.npmrc":     "//example.org/:_authToken=${REGISTRY_TOKEN}\n",
		"home/.gitconfig": "[credential]\nhelper = !gh auth git-credential\n",
	})
	t.Setenv("NPM_CONFIG_USERCONFIG", s.root+"/home/.npmrc")
	for _, name := range strings.Fields("VAULT_TOKEN GITHUB_TOKEN REGISTRY_TOKEN OPENAI_API_KEY OP_SESSION_me BELAY_KEY") {
		t.Setenv(name, "PRIVATE")
	}
	t.Setenv("DATABASE_URL", "postgres://me:PRIVATE@example.org/shop")
	t.Setenv("PASSWORD_STORE_DIR", "/store")
	for command, want := range map[string]string{
		`"vault read x"`:                           "VAULT_TOKEN",
		`"op read x"`:                              "OP_SESSION_me",
		`": $DATABASE_URL; belay-token"`:           "DATABASE_URL",
		`["belay", "setup", "secret", "npm", "x"]`: "REGISTRY_TOKEN",
		`["belay", "setup", "secret", "git", "x"]`: "GITHUB_TOKEN",
	} {
		_, secrets := s.launch("[credentials.x]\nhosts = ['example.org']\ncommand = " + command)
		kept := maps.Clone(secrets.CommandEnv)
		maps.DeleteFunc(kept, func(_, value string) bool { return !strings.Contains(value, "PRIVATE") })
		if got := slices.Sorted(maps.Keys(kept)); !slices.Equal(got, []string{want}) {
			t.Errorf("%s gets the secrets %q, want %s", command, got, want)
		}
		if secrets.CommandEnv["PASSWORD_STORE_DIR"] != "/store" || secrets.CommandEnv["BELAY_STATE"] != string(s.state) {
			t.Errorf("%s lacks a setting", command)
		}
	}
}

func TestAnAgentCannotHaveGitsSettingsCopyAHiddenFile(t *testing.T) {
	s := newShell(t, map[string]string{"home/.gitconfig": "->ROOT/project/gitconfig", "project/.env": "PRIVATE"})
	now := time.Now()
	if err := trust.Of(s.state).Begin(s.state.Agent("a").Run(1), []string{s.root + "/project"}, now); err != nil {
		t.Fatal(err)
	}
	trust.AwaitClock(now)
	tree(t, s.root, map[string]string{"project/gitconfig": "[core]\nautocrlf = input\nexcludesFile = ROOT/project/./.env\n"})
	r, _ := s.launch("sandbox.hide = ['.env']")
	if files := fmt.Sprint(r.View.HomeFiles); strings.Contains(files, "PRIVATE") || !strings.Contains(files, "autocrlf") {
		t.Errorf("its home gets %s", files)
	}
}

func TestARestartWithANewSSHAgentKeepsTheHomesFiles(t *testing.T) {
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte("company")})
	s := newShell(t, map[string]string{"home/ca.pem": string(certificate), "project/.git/HEAD": "ref: refs/heads/main\n",
		"project/.git/objects/x": "", "project/.git/refs/x": "", "project/.git/config": ""})
	t.Setenv("NODE_EXTRA_CA_CERTS", s.root+"/home/ca.pem")
	t.Setenv("SSH_AUTH_SOCK", "")
	r, secrets := s.launch("[sandbox]\nssh_agent = true\nhide = ['.env']")
	before := maps.Clone(r.View.HomeFiles)

	dir, _ := os.MkdirTemp("", "ssh") // a test's own folder can be too long for a socket
	defer os.RemoveAll(dir)
	l, err := net.Listen("unix", dir+"/agent")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	t.Setenv("SSH_AUTH_SOCK", dir+"/agent")
	r, secrets = RetakeSSH(r, secrets, s.state)
	if secrets.SSH.Socket == "" || len(before) < 2 || !maps.Equal(r.View.HomeFiles, before) {
		t.Errorf("with the socket %q it has %q, and had %q", secrets.SSH.Socket, r.View.HomeFiles, before)
	}
}

func TestSettingsOfTheReleaseKeepTheirToolchainsUnderAnEditedPolicy(t *testing.T) {
	s := newShell(t, map[string]string{"home/.pyenv/shims/python": "#!/bin/sh\n"})
	t.Setenv("PYENV_ROOT", "")
	t.Setenv("PATH", s.root+"/home/.pyenv/shims:/usr/bin:/bin")
	r, secrets := s.launch("extends = 'workspace'")
	r.View.Optional = nil
	edited := r.Policy
	edited.Sandbox.Write = nil
	r, _, err := Rebuild(r, edited, secrets, s.state, false)
	if err != nil || !r.View.Exposes(s.root+"/home/.pyenv/shims/python") {
		t.Errorf("it reads %q: %v", r.View.Read, err)
	}
}
