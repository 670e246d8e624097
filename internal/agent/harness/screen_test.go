package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/adapters"
)

func builtin(t testing.TB, name string) *Harness {
	t.Helper()
	p, err := Find(name, "", "")
	if err != nil {
		t.Fatal(err)
	}
	h, err := New(p)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// captured reads testdata/screens/NAME.txt. A first line "cursor X Y" is not
// part of the screen.
func captured(t testing.TB, name string) *adapters.Screen {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "screens", name+".txt"))
	if err != nil {
		t.Fatal(err)
	}
	text, cursor := string(data), new(adapters.Cursor)
	if _, err := fmt.Sscanf(text, "cursor %d %d\n", &cursor.X, &cursor.Y); err != nil {
		return new(adapters.NewScreen(text, nil))
	}
	_, text, _ = strings.Cut(text, "\n")
	return new(adapters.NewScreen(text, cursor))
}

func summary(r Reading) string { return strings.TrimSpace(string(r.State) + " " + r.Detail) }

// A capture is named STATE.txt or STATE.SIZE.txt, in its harness's folder.
func TestCapturedScreens(t *testing.T) {
	const noBox = "(no box)"
	type want struct{ reading, draft string }
	wants := map[string]want{
		"ready":                 {"idle", ""},
		"idle":                  {"idle", ""},
		"idle-fullscreen":       {"idle", ""},
		"interrupted":           {"idle", ""},
		"pasted-unsubmitted":    {"idle", "[paste"},
		"draft":                 {"idle", "do you want to proceed?\n1. yes\n2. no"},
		"shell-mode":            {"idle", "!"},
		"quoted":                {"idle", ""},
		"recovered":             {"idle", ""},
		"auth-error":            {"idle bad_key", ""},
		"working":               {"working", ""},
		"streaming":             {"working", ""},
		"queued":                {"working", ""},
		"auth-retrying":         {"working bad_key", ""},
		"rate-limit":            {"working rate_limit", ""},
		"server-error":          {"working api_error", ""},
		"permission":            {"blocked permission", noBox},
		"permission-with-draft": {"blocked permission", "stop, do not run it"},
		"trust":                 {"blocked trust", noBox},
		"login":                 {"blocked login", noBox},
		"api-key":               {"blocked login", noBox},
		"offline-exit":          {"blocked login", noBox},
		"hooks-review":          {"blocked dialog", noBox},
		"menu":                  {"blocked dialog", noBox},

		"claude/interrupted":  {"idle", "very long job"},
		"codex/rate-limit":    {"idle rate_limit", ""},
		"opencode/draft":      {"idle", "[pasted ~3 lines]"},
		"gemini/server-error": {"working", ""},      // its screen names no error
		"pi/quoted":           {"idle bad_key", ""}, // only its hook tells an error from a reply
	}
	files, _ := filepath.Glob("testdata/screens/*/*.txt")
	if len(files) == 0 {
		t.Fatal("no captures")
	}
	for _, file := range files {
		cli, base := filepath.Base(filepath.Dir(file)), strings.TrimSuffix(filepath.Base(file), ".txt")
		t.Run(cli+"/"+base, func(t *testing.T) {
			state, _, _ := strings.Cut(base, ".")
			w, ok := wants[cli+"/"+state]
			if !ok {
				w = wants[state]
			}
			h, s := builtin(t, cli), captured(t, cli+"/"+base)
			if r := h.Classify(Evidence{Screen: s, Paste: true, Settled: true}); summary(r) != w.reading {
				t.Errorf("read as %q by rule %q, want %q", summary(r), r.Rule, w.reading)
			}
			draft, found := h.Draft(*s)
			if !found {
				draft = noBox
			}
			if !strings.HasPrefix(strings.ToLower(draft), w.draft) || w.draft == "" && draft != "" {
				t.Errorf("draft is %q, want %q", draft, w.draft)
			}
		})
	}
}

func TestDraftTellsTypedTextFromAPlaceholder(t *testing.T) {
	box := func(text, footer string, x int) adapters.Screen {
		rule := strings.Repeat("─", 60)
		return adapters.NewScreen(rule+"\n❯\u00a0"+text+"\n"+rule+"\n  "+footer, &adapters.Cursor{X: x, Y: 1})
	}
	h := builtin(t, "claude")
	for name, c := range map[string]struct {
		screen adapters.Screen
		want   string
	}{
		"known placeholder":     {box(`Try "fix lint"`, "auto mode on", 2), ""},
		"the same words, typed": {box(`Try "fix lint"`, "auto mode on", 16), `Try "fix lint"`},
		"new placeholder":       {box("run the tests", "? for shortcuts", 2), ""},
		"cursor moved home":     {box("abc", "manual mode on", 2), "abc"},
		"two paragraphs":        {box("a\n\n    b", "", 2), "a\n\n  b"},
	} {
		if got, found := h.Draft(c.screen); !found || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, found, c.want)
		}
	}
	if _, found := builtin(t, "generic").Draft(*captured(t, "claude/ready")); found {
		t.Error("generic has no box")
	}
}

func BenchmarkClassify(b *testing.B) {
	for _, name := range []string{"claude", "generic"} {
		b.Run(name, func(b *testing.B) {
			h, e := builtin(b, name), Evidence{Screen: captured(b, "claude/interrupted"), Paste: true, Settled: true}
			for b.Loop() {
				h.Classify(e)
			}
		})
	}
}
