package harness

import (
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/model/lifecycle"
)

var now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func ago(seconds int) time.Time { return now.Add(-time.Duration(seconds) * time.Second) }

func TestPrecedence(t *testing.T) {
	// edited returns a capture with some of its text changed.
	edited := func(name, old, replacement string) *adapters.Screen {
		text := captured(t, name).Text()
		if !strings.Contains(text, old) {
			t.Fatalf("%s does not have %q", name, old)
		}
		return new(adapters.NewScreen(strings.Replace(text, old, replacement, 1), nil))
	}
	var (
		idle         = captured(t, "claude/idle")
		working      = captured(t, "claude/working")
		newSpinner   = edited("claude/idle", "✻ Cooked for 7s · done 4:24 PM", "◈ Pondering deeply... (30s)")
		stillSpinner = edited("claude/idle", "✻ Cooked for 7s · done 4:24 PM", "Pondering")
		interrupted  = edited("claude/idle", "✻ Cooked for 7s · done 4:24 PM", "  ⎿  Interrupted · What should Claude do instead?")
		picker       = new(adapters.NewScreen("Pick a theme\n\n  Dark\n  Light", nil))
		prompted     = Event{Name: "UserPromptSubmit", State: lifecycle.Working}
		asked        = Event{Name: "PermissionRequest", State: lifecycle.Blocked, Detail: permission}
		stopped      = Event{Name: "Stop", State: lifecycle.Idle}
		done         = Report{State: "done", At: ago(5)}
	)
	for _, c := range []struct {
		name, harness string
		Evidence
		want    string // the source, the state and the detail
		recheck time.Duration
	}{
		{"nothing yet", "claude", Evidence{}, "none unknown", 0},
		{"report first", "claude", Evidence{Report: done, Hook: stopped, HookAt: ago(1), Screen: idle}, "osc7501 idle", 0},
		{"hook next", "claude", Evidence{Hook: stopped, HookAt: ago(1), Screen: idle}, "hook idle", 0},
		{"title next", "claude", Evidence{Title: "◐ Topic", Screen: working}, "title working", 0},
		{"no screen", "claude", Evidence{Report: done}, "osc7501 idle", 0},
		{"report of work over a calm screen", "claude", Evidence{Report: Report{State: "working", At: ago(900)}, Screen: idle}, "osc7501 working", 0},
		{"screen still at work", "claude", Evidence{Report: done, Screen: working, ScreenAt: ago(6)}, "screen working", 0},
		{"prompt taken since the report", "claude", Evidence{Report: done, Hook: prompted, HookAt: ago(1), Screen: idle}, "hook working", 2 * time.Second},
		{"title older than the report", "claude", Evidence{Report: done, Title: "◐ Topic", TitleAt: ago(6), Screen: idle}, "osc7501 idle", 0},
		{"report of an unknown state", "claude", Evidence{Report: Report{State: "dozing", At: ago(1)}}, "none unknown", 0},

		{"late trust dialog", "claude", Evidence{Report: done, Hook: stopped, Screen: captured(t, "claude/trust")}, "screen blocked trust", 0},
		{"dialog before the screen is read", "claude", Evidence{Report: Report{State: "blocked", Kind: "permission"}, Screen: idle}, "osc7501 blocked permission", 0},
		{"reported trust dialog", "claude", Evidence{Report: Report{State: "blocked", Kind: "permission", Message: "trust this folder"}}, "osc7501 blocked trust", 0},
		{"ready title at a dialog", "gemini", Evidence{Title: "◇  Ready (demo)", Screen: captured(t, "gemini/login")}, "screen blocked login", 0},
		{"dialog in new words", "claude", Evidence{Screen: edited("claude/permission", "Do you want to proceed?", "Go ahead?")}, "screen blocked dialog", 0},
		{"edit dialog", "codex", Evidence{Screen: edited("codex/permission", "run the following command", "make the following edits")}, "screen blocked permission", 0},

		{"Esc fires no hook", "claude", Evidence{Hook: prompted, HookAt: ago(9), Screen: idle, ScreenAt: ago(1)}, "hook working", 2 * time.Second},
		{"and the hook goes stale", "claude", Evidence{Hook: prompted, HookAt: ago(9), Screen: idle, ScreenAt: ago(4)}, "none unknown", 0},
		{"an earlier report does not end the turn", "claude", Evidence{Report: done, Hook: prompted, HookAt: ago(4), Screen: stillSpinner, ScreenAt: ago(4)}, "none unknown", 0},
		{"nor does silence", "generic", Evidence{Hook: prompted, HookAt: ago(4), Settled: true}, "none unknown", 0},
		{"which is 3 s by default", "generic", Evidence{Hook: prompted, HookAt: ago(1), Settled: true}, "hook working", 2 * time.Second},
		{"but the screen may", "gemini", Evidence{Hook: prompted, HookAt: ago(9), Screen: captured(t, "gemini/interrupted"), ScreenAt: ago(4)}, "screen idle", 0},
		{"in codex too", "codex", Evidence{Hook: prompted, HookAt: ago(9), Screen: captured(t, "codex/interrupted"), ScreenAt: ago(4)}, "screen idle", 0},
		{"and in claude", "claude", Evidence{Hook: prompted, HookAt: ago(9), Screen: interrupted, ScreenAt: ago(4)}, "screen idle", 0},
		{"or the report overtakes it", "claude", Evidence{Report: done, Hook: asked, HookAt: ago(6), Screen: idle, ScreenAt: now}, "osc7501 idle", 0},
		{"or the title", "gemini", Evidence{Hook: prompted, HookAt: ago(1), Title: "◇  Ready", TitleAt: now, Screen: captured(t, "gemini/interrupted"), ScreenAt: now}, "screen idle", 0},
		{"approval fires no hook", "claude", Evidence{Hook: asked, HookAt: ago(2), Screen: working, ScreenAt: ago(1)}, "screen working", 0},
		{"hook with no screen, output moving", "claude", Evidence{Hook: prompted, HookAt: ago(60)}, "hook working", 0},
		{"hook with no screen, silence", "claude", Evidence{Hook: prompted, HookAt: ago(60), Settled: true}, "none unknown", 0},

		{"silence", "claude", Evidence{Settled: true, Title: "✳ Claude Code"}, "none unknown", 0},
		{"new spinner, moving", "claude", Evidence{Hook: prompted, HookAt: ago(30), Screen: newSpinner, ScreenAt: now}, "hook working", 3 * time.Second},
		{"new spinner, silent", "claude", Evidence{Hook: prompted, HookAt: ago(30), Screen: newSpinner, ScreenAt: ago(30), Settled: true}, "screen unknown", 0},
		{"static picker", "claude", Evidence{Report: done, Screen: picker, Settled: true}, "none unknown", 0},
		{"box just drawn", "gemini", Evidence{Title: "◇  Ready", Screen: captured(t, "gemini/ready"), ScreenAt: ago(1)}, "none unknown", 9 * time.Second},
		{"box that has taken a paste", "opencode", Evidence{Screen: captured(t, "opencode/pasted-unsubmitted"), ScreenAt: now}, "screen idle", 0},
		{"blank start", "opencode", Evidence{Screen: &adapters.Screen{}, Settled: true}, "none unknown", 0},

		{"bad key", "claude", Evidence{Report: Report{State: "blocked", Kind: "auth", Message: "Please run /login · API Error: 401"}, Screen: captured(t, "claude/auth-error")}, "osc7501 idle bad_key", 0},
		{"retrying", "claude", Evidence{Report: Report{State: "working"}, Screen: captured(t, "claude/rate-limit")}, "osc7501 working rate_limit", 0},
		{"error with no message", "codex", Evidence{Report: Report{State: "error"}, Screen: captured(t, "codex/rate-limit")}, "osc7501 idle rate_limit", 0},
		{"turn ends before each retry", "pi", Evidence{Hook: Event{Name: "agent_end", State: lifecycle.Idle}, HookAt: now, Screen: captured(t, "pi/server-error")}, "screen working api_error", 0},
		{"reply that looks like an error", "pi", Evidence{Hook: Event{Name: "agent_end", State: lifecycle.Idle}, Screen: captured(t, "pi/quoted.80x24")}, "hook idle", 0},

		{"output moving", "generic", Evidence{Screen: picker}, "settle working", 0},
		{"output settled", "generic", Evidence{Settled: true}, "settle idle", 0},
		{"question scrolling by", "generic", Evidence{Screen: new(adapters.NewScreen("Go on? [y/N]", nil))}, "settle working", 0},
		{"silent, but reports work", "generic", Evidence{Report: Report{State: "working"}, Settled: true}, "osc7501 working", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.Now, c.Paste = now, true
			r := builtin(t, c.harness).Classify(c.Evidence)
			if got := r.Source + " " + summary(r); got != c.want || r.Recheck != c.recheck {
				t.Errorf("got %q, recheck %v; want %q, %v\n%s", got, r.Recheck, c.want, c.recheck, strings.Join(r.Evidence, "\n"))
			}
			if r.Inferred != (c.want == "settle idle") {
				t.Errorf("Inferred is %v", r.Inferred)
			}
			if n := strings.Count(strings.Join(r.Evidence, "\n"), "; decided"); n != 1 {
				t.Errorf("%d sources decided: %q", n, r.Evidence)
			}
		})
	}
}

func TestNotIdleUntilItTakesAPaste(t *testing.T) {
	r := builtin(t, "claude").Classify(Evidence{Report: Report{State: "idle"}, Screen: captured(t, "claude/ready")})
	if r.State != lifecycle.Unknown {
		t.Errorf("got %s", r.State)
	}
}

func TestEvidenceIsExplained(t *testing.T) {
	r := builtin(t, "claude").Classify(Evidence{
		Now: now, Paste: true, Title: "✳ a\x1b[2J", Screen: captured(t, "claude/idle"),
		Report: Report{State: "idle", At: now},
		Hook:   Event{Name: "PermissionRequest", State: lifecycle.Blocked, Detail: permission}, HookAt: ago(1),
	})
	want := []string{
		`osc7501: "idle" means idle; decided`,
		`hook: PermissionRequest means blocked (permission); set aside: the report is newer`,
		`title: "✳ a\x1b[2J"`,
		`screen: rule box means idle`,
	}
	if !slices.Equal(r.Evidence, want) {
		t.Errorf("got %q", r.Evidence)
	}
}

func TestGenericQuestions(t *testing.T) {
	h := builtin(t, "generic")
	check := func(s *adapters.Screen, want string) {
		t.Helper()
		if r := h.Classify(Evidence{Screen: s, Settled: true}); summary(r) != want {
			t.Errorf("got %q by rule %s, want %q, for\n%s", summary(r), r.Rule, want, s.Text())
		}
	}
	for text, want := range map[string]string{
		"$ ":                              "idle",
		">>> ":                            "idle",
		"What next?":                      "idle",
		"Continue? [Y/n] ":                "blocked dialog",
		"Overwrite (y/n)? ":               "blocked dialog",
		"Connect (yes/no/[fingerprint])?": "blocked dialog",
		"Continue? [y/N] y\ndone\n$ ":     "idle",
		"Password: ":                      "blocked login",
		"[sudo] password for me: ":        "blocked login",
		"me@host's password: ":            "blocked login",
		"Enter passphrase for key 'k': ":  "blocked login",
		"$ grep -r password:":             "idle",
		"Steps:\n1. Build\n2. Test":       "idle",

		"Do you want to proceed?\n1. Yes\n2. No":                 "blocked permission",
		"Do you want to proceed?\n❯ 1. Yes\n  2. No\n$ ":         "idle",
		"Do you trust this folder?\n> 1. No, exit\n  2. Yes":     "blocked trust",
		"Choose a theme\n  1. Dark\n❯ 2. Light\n  3. Plain":      "blocked dialog",
		"Choose a theme\n> 1. Dark\n  2. Light\nEnter to choose": "blocked dialog",

		"Theme\n❯ dark\n  light":                       "blocked dialog",
		"Theme\n  dark\n❯ light\n↑↓ to move":           "blocked dialog",
		"? Theme (Use arrow keys)\n> dark\n  light":    "blocked dialog",
		"Pick a theme\n  dark\n  light":                "blocked dialog",
		"1) apply\n2) discard\nChoice: ":               "blocked dialog",
		"1) apply  2) discard\n#? ":                    "blocked dialog",
		"1. apply\n2. discard\nSelect an option> ":     "blocked dialog",
		"Delete? [y/N]\n> ":                            "blocked dialog",
		"Press Enter to continue":                      "blocked dialog",
		"Done. Press [ENTER] to continue...\n":         "blocked dialog",
		"Press any key":                                "blocked dialog",
		"> \nPress Enter to send":                      "idle",
		"Press Enter to continue\n$ ":                  "idle",
		"❯ ls\n  a\n  b\n❯ ":                           "idle",
		"Steps:\n1. Build\n2. Test\nYou: ":             "idle",
		"1) apply\n2) discard\nChoice: 1\napplied\n$ ": "idle",
		"Select the rows\n  a\n  b\n> ":                "idle",
	} {
		check(new(adapters.NewScreen(text, nil)), want)
	}
	check(new(adapters.NewScreen("Sure? [y/N]\n\nstatus bar", &adapters.Cursor{X: 12})), "blocked dialog")
	check(new(adapters.NewScreen("Sure? [y/N]", &adapters.Cursor{Y: 1})), "blocked dialog")
	for _, name := range []string{"claude/trust", "claude/permission", "codex/trust", "codex/permission", "gemini/trust", "gemini/permission", "claude/permission.40x24"} {
		detail, _, _ := strings.Cut(path.Base(name), ".")
		check(captured(t, name), "blocked "+detail)
	}
}
