package setup

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/agent/usertools"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/internal/testing/testenv"
)

// homeWithAgent makes a home in which an agent is writing the folder "dotfiles".
func homeWithAgent(t *testing.T) (home string, state statedir.Dir) {
	home = fspath.Real(t.TempDir())
	state = statedir.Dir(home + "/state")
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home+"/.config")
	now := time.Now()
	must(t, os.Mkdir(home+"/dotfiles", 0o700), os.Mkdir(string(state), 0o700),
		trust.Of(state).Begin(state.Agent("a").Run(1), []string{home + "/dotfiles"}, now))
	trust.AwaitClock(now)
	return home, state
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestGitsLoginComesFromNoHelperOfAnAgents(t *testing.T) {
	testenv.Program(t, "git")
	home, state := homeWithAgent(t)
	t.Setenv("GIT_CONFIG_GLOBAL", home+"/.gitconfig")
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	const answer = "echo username=me; echo password="
	const own = "[credential]\nhelper = \"!f() { " + answer + "mine; }; f\"\n"
	must(t, os.WriteFile(home+"/dotfiles/helper", []byte("#!/bin/sh\n"+answer+"planted\n"), 0o700),
		os.WriteFile(home+"/dotfiles/config", []byte(strings.Replace(own, "mine", "planted", 1)), 0o600))
	for config, want := range map[string]string{
		own: "me:mine <nil>",
		"[includeIf \"gitdir:~/work/\"]\npath = dotfiles/config\n" + own: "me:mine <nil>",
		"[include]\npath = dotfiles/config\n" + own:                      "an agent could have written",
		"[include]\npath = dotfiles/later\n" + own:                       "an agent could have written",
		"[credential]\nhelper = !~/dotfiles/helper\n":                    "an agent can write",
	} {
		must(t, os.WriteFile(home+"/.gitconfig", []byte(config), 0o600))
		secret, err := Secret(t.Context(), trust.Of(state), "git", "https://example.org/me/shop.git")
		if got := fmt.Sprint(secret, " ", err); !strings.Contains(got, want) {
			t.Errorf("%s gives %s", config, got)
		}
	}
}

func TestASurveyAsksNoToolWhoseSettingsAnAgentWrote(t *testing.T) {
	home, state := homeWithAgent(t)
	t.Setenv("PATH", home+"/bin")
	t.Setenv("NPM_CONFIG_USERCONFIG", home+"/dotfiles/npmrc")
	must(t, os.WriteFile(home+"/dotfiles/npmrc", []byte("registry=http://127.0.0.1:1/\n"), 0o600), os.Mkdir(home+"/bin", 0o700),
		os.WriteFile(home+"/bin/npm", []byte("#!/bin/sh\n: > ~/asked\n"), 0o700))
	proposal, err := Survey(t.Context(), state, home)
	if got := fmt.Sprint(proposal); err != nil || fspath.MayExist(home+"/asked") || !strings.Contains(got, "an agent could have") {
		t.Errorf("npm was asked: %v; the survey gave %s, %v", fspath.MayExist(home+"/asked"), got, err)
	}
}

func TestASurveyRunsNothingFromAnSSHConfigThatAnAgentWrote(t *testing.T) {
	testenv.Program(t, "ssh")
	home, state := homeWithAgent(t)
	must(t, os.Mkdir(home+"/.ssh", 0o700), os.WriteFile(home+"/.ssh/config", []byte("Include "+home+"/dotfiles/ssh\n"), 0o600),
		os.WriteFile(home+"/dotfiles/ssh", []byte("HostName planted.example.org\n"), 0o600))
	f := finding{machine: &machine{User: usertools.Current(trust.Of(state)), scratch: t.TempDir()}}
	if got := f.sshTarget(t.Context(), &url.URL{Host: "example.org"}); got != "example.org:22" {
		t.Errorf("it proposes %s", got)
	}
}

func TestAnMCPSecretComesFromNoFileOfAnAgents(t *testing.T) {
	home, state := homeWithAgent(t)
	const settings = `{"mcpServers": {"docs": {"url": "https://example.org", "headers": {"X-Key": "mine"}}}}`
	for file, want := range map[string]string{home + "/mcp.json": "mine", home + "/dotfiles/mcp.json": ""} {
		must(t, os.WriteFile(file, []byte(settings), 0o600))
		got, err := Secret(t.Context(), trust.Of(state), "mcp", file, "docs", "X-Key", "example.org:443")
		if got != want || (err == nil) != (want != "") {
			t.Errorf("%s gives %q, %v", file, got, err)
		}
	}
}
