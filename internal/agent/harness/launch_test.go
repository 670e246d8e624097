package harness

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/base/hint"
)

func TestClaudesWarningIsAnsweredOnlyInASandbox(t *testing.T) {
	l := launch(t)
	l.Env["IS_SANDBOX"] = "1"
	for _, c := range []struct {
		args                string
		sandboxed, answered bool
	}{
		{"", true, false},
		{"--dangerously-skip-permissions", true, true},
		{"--dangerously-skip-permissions", false, false},
		{"--permission-mode=bypassPermissions", true, true},
		{"", true, false},
	} {
		l.Args, l.Sandboxed = strings.Fields(c.args), c.sandboxed
		prepare(t, "claude", l)
		settings := read(t, l.Home+"/.claude/settings.json")
		if strings.Contains(settings, "skipDangerous") != c.answered {
			t.Errorf("%+v: the settings are %s", c, settings)
		}
	}
}

func TestClaudeIsToldOfASandboxOnlyIfThereIsOne(t *testing.T) {
	claude, l := builtin(t, "claude"), launch(t, "--dangerously-skip-permissions")
	if _, env, err := claude.Prepare(l); err != nil || !slices.Contains(env, "IS_SANDBOX=1") {
		t.Errorf("in a sandbox: %q, %v", env, err)
	}

	l.Sandboxed = false
	_, env, err := claude.Prepare(l)
	refused := strings.Contains(hint.Of(err), "--env IS_SANDBOX=1")
	if refused != (os.Geteuid() == 0) || refused != (err != nil) || slices.Contains(env, "IS_SANDBOX=1") {
		t.Errorf("with none: %q, %v", env, err)
	}

	l.Env["IS_SANDBOX"] = "1"
	prepare(t, "claude", l)
}

func TestGeminiGoesBackToItsLoginWhenTheKeyIsGone(t *testing.T) {
	l := launch(t)
	settings := l.Home + "/.gemini/settings.json"
	write(t, settings, `{"security": {"auth": {"selectedType": "oauth-personal"}}}`)
	for _, c := range []struct{ key, want string }{{secret, "gemini-api-key"}, {"", "oauth-personal"}} {
		l.Env["GEMINI_API_KEY"] = c.key
		prepare(t, "gemini", l)
		if got := read(t, settings); !strings.Contains(got, c.want) {
			t.Errorf("want %s in %s", c.want, got)
		}
	}
}
