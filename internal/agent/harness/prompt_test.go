package harness

import "testing"

func TestExecutes(t *testing.T) {
	for _, name := range []string{"claude", "codex", "gemini", "opencode", "pi", "generic"} {
		h := builtin(t, name)
		for prompt, command := range map[string]bool{
			"!ls":                    true,
			" \n!ls":                 true,
			"/clear":                 true,
			"/model opus":            true,
			"/etc/hosts looks wrong": false,
			"first\n/clear\n!ls":     false,
			"hello!":                 false,
			`C:\ `:                   false,
		} {
			want := command && name != "generic"
			if reason, yes := h.Executes(prompt); yes != want || yes != (reason != "") {
				t.Errorf("%s, %q: got %q, %v", name, prompt, reason, yes)
			}
		}
	}
	for name, prompt := range map[string]string{"claude": `C:\`, "codex": "/a.txt is odd", "opencode": "exit\n"} {
		if _, yes := builtin(t, name).Executes(prompt); !yes {
			t.Errorf("%s would not send %q", name, prompt)
		}
	}
}

func TestSame(t *testing.T) {
	for _, c := range []struct {
		harness, sent, reported string
		want                    bool
	}{
		{"opencode", "a\r\nb\n", "a\nb ", true},
		{"claude", "a\tb", "a    b", true},
		{"codex", "a\tb", "a    b", false},
		{"claude", "xyz", "abcxyz", false},
		{"claude", "a\nb", "a b", false},
		{"claude", "a\nb", "a", false},
	} {
		if got := builtin(t, c.harness).Same(c.sent, c.reported); got != c.want {
			t.Errorf("%s: Same(%q, %q) = %v", c.harness, c.sent, c.reported, got)
		}
	}
}
