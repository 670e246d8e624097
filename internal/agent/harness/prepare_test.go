package harness

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/belay/belay/internal/model/profile"
)

const secret = "sk-0123456789-abcdefghijklmnopqrst"

func launch(t *testing.T, args ...string) Launch {
	return Launch{
		Args: args, Home: t.TempDir(), HomeInside: "/home/agent", Dir: `/src/a "b".c`, Sandboxed: true, Hook: "/bin/belay",
		Env: map[string]string{
			"ANTHROPIC_API_KEY": secret, "OPENAI_API_KEY": secret, "GEMINI_API_KEY": secret, "BELAY_TOKEN": secret,
			"OPENAI_BASE_URL": "http://u:" + secret + "@127.0.0.1:1/v1", "ANTHROPIC_BASE_URL": "http://127.0.0.1:1",
		},
		MCP: []profile.MCPServer{{Name: "belay", Command: "/bin/belay", Args: []string{"mcp"}}, {Name: "other", Command: "x"}},
	}
}

func prepare(t *testing.T, name string, l Launch) []string {
	t.Helper()
	args, _, err := builtin(t, name).Prepare(l)
	must(t, err)
	return args
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func TestPrepareWritesWellFormedConfiguration(t *testing.T) {
	for _, name := range names("") {
		bare := Launch{Args: []string{"hi"}, Home: t.TempDir(), Hook: `/it's "here"/belay`}
		for _, l := range []Launch{launch(t, "hi"), bare} {
			args := prepare(t, name, l)
			if args[len(args)-1] != "hi" || strings.Contains(strings.Join(args, " "), secret) {
				t.Errorf("%s: arguments %q", name, args)
			}
			for i, arg := range args {
				if arg == "-c" {
					must(t, toml.Unmarshal([]byte(args[i+1]), new(object)))
				}
			}
			for _, f := range builtin(t, name).profile.Launch.Files {
				if text := read(t, filepath.Join(l.Home, f.Path)); filepath.Ext(f.Path) == ".json" && !json.Valid([]byte(text)) {
					t.Errorf("%s is not JSON:\n%s", f.Path, text)
				}
			}
		}
	}
}

func TestPrepareRespectsTheUser(t *testing.T) {
	for _, c := range []struct{ harness, args, has, lacks string }{
		{"claude", "", "--resume=id-1", "--settings"},
		{"claude", "--continue", "--plugin-dir=/home/agent/", "id-1"},
		{"claude", "-p hi", "--mcp-config=", "id-1"},
		{"claude", "-- --continue", "--resume=id-1 -- --continue", "--settings"},
		{"claude", "--version", "--version", "--plugin-dir"},
		{"claude", "auth login", "auth login", "--plugin-dir"},
		{"codex", "", `-c model_provider="belay" -s danger-full-access`, "bypass"},
		{"codex", "-m x", "resume id-1 -m x", "bypass"},
		{"codex", "exec hi", "-s danger-full-access", "id-1"},
		{"codex", "-c model_provider=mine", "-c model_provider=mine", `model_provider="belay"`},
		{"codex", "--config=model_provider=mine", "=mine", `model_provider="belay"`},
		{"codex", "--sandbox=read-only", "-c ", "danger"},
		{"codex", "-sread-only", "-c ", "danger"},
		{"gemini", "-y", "--resume=id-1 -y", "latest"},
		{"opencode", "run hi", "run hi", "id-1"},
		{"pi", "", "--session id-1", "--resume"},
		{"pi", "install x", "install x", "--extension"},
		{"generic", "-c true", "-c true", "id-1"},
	} {
		l := launch(t, strings.Fields(c.args)...)
		l.Resume = "id-1"
		if got := strings.Join(prepare(t, c.harness, l), " "); !strings.Contains(got, c.has) || strings.Contains(got, c.lacks) {
			t.Errorf("%+v: got %s", c, got)
		}
	}

	l := launch(t)
	l.Env["DISABLE_AUTOUPDATER"] = "0"
	if _, env, err := builtin(t, "claude").Prepare(l); err != nil || len(env) == 0 || slices.Contains(env, "DISABLE_AUTOUPDATER=1") {
		t.Errorf("got %q, %v", env, err)
	}
}

func TestCodexKeepsItsSandboxAndLoginWhenItMust(t *testing.T) {
	l := launch(t)
	l.Sandboxed, l.Env = false, nil
	got := strings.Join(prepare(t, "codex", l), " ")
	if strings.Contains(got, "danger") || strings.Contains(got, "model_provider") || !strings.HasPrefix(got, "-c ") {
		t.Errorf("got %s", got)
	}
}

func TestPrepareRefusesAnOddConversation(t *testing.T) {
	l := launch(t)
	l.Resume = "a\n--yolo"
	if args, _, err := builtin(t, "codex").Prepare(l); err == nil {
		t.Errorf("got %q", args)
	}
}

func TestHookCommandIsQuoted(t *testing.T) {
	hook := filepath.Join(t.TempDir(), `it's $a "b"`)
	must(t, os.Symlink("/bin/echo", hook))
	out, err := exec.Command("/bin/sh", "-c", scope{Launch: Launch{Hook: hook}}.Command("Stop")).Output()
	if err != nil || string(out) != "hook Stop\n" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestPrepareKeepsWhatTheHarnessSaved(t *testing.T) {
	for _, c := range []struct {
		harness, path, old string
		want               []string
	}{
		{"claude", ".claude.json", `{"n":12345678901234567890,"projects":{"/old":{}}}`,
			[]string{"12345678901234567890", `"/old"`, `"hasTrustDialogAccepted": true`, `"abcdefghijklmnopqrst"`}},
		{"codex", ".codex/config.toml", "model = 'm'\n[tui]\nseen = 2", []string{"model = 'm'", "seen = 2", "'trusted'", "'OPENAI_API_KEY'"}},
		{"gemini", ".gemini/settings.json", `{"general":{"vimMode":true},"security":7}`, []string{"vimMode", "gemini-api-key"}},
	} {
		l := launch(t)
		path := filepath.Join(l.Home, c.path)
		write(t, path, c.old)
		prepare(t, c.harness, l)
		first := read(t, path)
		for _, want := range c.want {
			if !strings.Contains(first, want) {
				t.Errorf("%s lacks %s:\n%s", c.path, want, first)
			}
		}
		if prepare(t, c.harness, l); read(t, path) != first {
			t.Errorf("%s changed at the second launch", c.path)
		}
	}
}

func TestPrepareSurvivesGarbage(t *testing.T) {
	outside := t.TempDir()
	write(t, outside+"/file", `{"private":1}`)
	for name, spoil := range map[string]func(path string) error{
		"fifo":           func(p string) error { return syscall.Mkfifo(p, 0o600) },
		"link to a file": func(p string) error { return os.Symlink(outside+"/file", p) },
		"link to a dir":  func(p string) error { return os.Symlink(outside, p) },
		"loop":           func(p string) error { return os.Symlink(filepath.Base(p), p) },
		"directory":      func(p string) error { return os.MkdirAll(p+"/sub", 0o700) },
		"closed":         func(p string) error { return os.Mkdir(p, 0) },
		"junk":           func(p string) error { return os.WriteFile(p, []byte("\x00{["), 0o400) },
		"null":           func(p string) error { return os.WriteFile(p, []byte("null"), 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			l := launch(t)
			for _, path := range []string{".claude.json", ".claude.json.belay-new", ".belay"} {
				must(t, spoil(filepath.Join(l.Home, path)))
			}
			prepare(t, "claude", l)
			if got := read(t, l.Home+"/.claude.json"); !strings.Contains(got, "hasCompletedOnboarding") || strings.Contains(got, "private") {
				t.Errorf("got %s", got)
			}
			if entries, _ := os.ReadDir(outside); len(entries) != 1 || read(t, outside+"/file") != `{"private":1}` {
				t.Error("wrote outside the home")
			}
			if name == "junk" && read(t, l.Home+"/.claude.json.broken") != "\x00{[" {
				t.Error("the broken file is not kept")
			}
		})
	}
}
