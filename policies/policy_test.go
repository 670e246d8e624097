package policies

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/hint"
)

const sample = `min_tier = 2

[sandbox]
level = "full"
write = ["."]
read  = ["~/sdk"]
env   = ["GITHUB_TOKEN"]

[network]
allow = ["api.github.com", "*.example.org:443", "127.0.0.1:8099"]

[limits]
wall = "2h"
stall = "10m"

[budget]
help = "contacts"
messages_per_hour = 20
session_minutes = 120
`

func parse(t *testing.T, text string) Policy {
	t.Helper()
	p, err := Parse("p.toml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestParse(t *testing.T) {
	want := parse(t, sample)
	if want.MinTier != 2 || want.Sandbox.Level != Full || want.Limits.Wall.Duration != 2*time.Hour || len(want.Network.Allow) != 3 || want.Budget.SessionMinutes != 120 {
		t.Errorf("got %+v", want)
	}
	for _, text := range []string{
		"\ufeff" + sample, strings.ReplaceAll(sample, "\n", "\r\n"), strings.TrimSpace(sample),
		strings.Replace(sample, `"2h"`, `"1H 60m"`, 1), strings.NewReplacer(`"full"`, `"Full"`, `"contacts"`, `"CONTACTS "`).Replace(sample), strings.Replace(sample, "api.github.com", "API.GitHub.com.", 1),
	} {
		if got := parse(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v", text, got)
		}
	}
	var stored Policy
	if data, err := json.Marshal(want); err != nil || json.Unmarshal(data, &stored) != nil || !reflect.DeepEqual(stored, want) {
		t.Errorf("through JSON it became %+v (%v)", stored, err)
	}
	if got := parse(t, ""); !reflect.DeepEqual(got, Default()) {
		t.Errorf("an empty file gave %+v", got)
	}
	if got := parse(t, "[sandbox]\nwrite = []"); len(got.Sandbox.Write) != 0 {
		t.Errorf("an empty list gave %q", got.Sandbox.Write)
	}
}

func TestParseErrors(t *testing.T) {
	for text, want := range map[string]string{
		"[sandbox]\nwrit = []":                                  `p.toml:2: unknown key "sandbox.writ" did you mean "sandbox.write"?`,
		"\n[netwrk]\nallow = []":                                `p.toml:2: unknown key "netwrk" did you mean "network"?`,
		"[network]\nsandbox.read = []":                          `p.toml:2: unknown key "network.sandbox.read" did you mean "sandbox.read"? Write it as read, under [sandbox]`,
		"allow = []":                                            `p.toml:1: unknown key "allow" did you mean "network.allow"?`,
		"[limits]\nmin_tier = 1":                                `did you mean "min_tier"?`,
		"[sandbox]\n\nlevel = \"max\"":                          `p.toml:3: "max" is not a sandbox level`,
		"[sandbox]\nlevel = 1":                                  `p.toml:2: `,
		"[sandbox]\nmax_level = \"none\"":                       `p.toml:2: sandbox.max_level: it cannot be below level`,
		"[sandbox]\nwrite = \".\"":                              `p.toml:2: a TOML string cannot stand here`,
		"[sandbox]\nenv = [\"K=hunter2\"]":                      `p.toml:2: sandbox.env: entry 1 is not`,
		"#\nmin_tier = 5":                                       `p.toml:2: min_tier: `,
		"[limits]\nwall = 90":                                   `p.toml:2: limits.wall: write it in quotes, like "2h"`,
		"[limits]\nwall = '1h'\nmemory = 512":                   `p.toml:3: limits.memory: write it in quotes`,
		"#\nextends = \"readonly\"":                             `p.toml:2: extends: "readonly" is not a preset`,
		"preset = \"workspace\"":                                `did you mean "extends"?`,
		"sandbox.keys = 'inside'\nbudget.tokens = 1":            `p.toml:2: budget.tokens`,
		"sandbox.read = [" + strings.Repeat("'a',", 1001) + "]": `at most 1000`,
		"[limits]\nwall = \"-1h\"":                              `p.toml:2: "-1h" is not a duration`,
		"[network]\nallow = [\n\"https://a.org/\"]":             `p.toml:3: "https://a.org/" is not a network rule`,
		"\nbudget = {help = \"yes\"}":                           `p.toml:2: budget.help`,
		"[sandbox":                                              `p.toml:1: `,
		strings.Repeat("#", MaxSize+1):                          "at most 1 MB",
	} {
		_, err := Parse("p.toml", []byte(text))
		if got := fmt.Sprint(err, " ", hint.Of(err)); !strings.Contains(got, want) || strings.Contains(got, "hunter2") || !strings.HasPrefix(got, "p.toml:") {
			t.Errorf("%.40q: got %q, want %q", text, got, want)
		}
	}
}

func TestDuration(t *testing.T) {
	const bad = -1
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1h30m": 90 * time.Minute, " 1h 30m ": 90 * time.Minute, "2d": 48 * time.Hour, "1.5d": 36 * time.Hour,
		"1d12h": 36 * time.Hour, "0": 0, "": bad, "10": bad, "d": bad, "1d5": bad, "-1d": bad, "nand": bad, "1e9d": bad, "1d-1h": bad,
	} {
		var d Duration
		if err := d.UnmarshalText([]byte(text)); (err != nil) != (want == bad) || err == nil && d.Duration != want {
			t.Errorf("%q gave %v, %v", text, d, err)
		}
	}
}

func TestAllows(t *testing.T) {
	n := parse(t, `network.allow = ["a.org", "*.b.org:443", "localhost:8099", "[::1]:81", "10.0.0.1:22", "*:8443"]`).Network
	for _, c := range []struct {
		host string
		port uint16
		want bool
	}{
		{"a.org", 443, true}, {"A.ORG.", 80, true}, {"a.org", 22, false}, {"x.a.org", 443, false}, {"xa.org", 443, false},
		{"x.b.org", 443, true}, {"x.y.b.org", 443, true}, {"b.org", 443, false}, {"xb.org", 443, false}, {"x.b.org", 80, false},
		{"x.b.org.c.org", 443, false}, {"c.org/.b.org", 443, false}, {".b.org", 443, false},
		{"127.0.0.1", 8099, true}, {"::ffff:127.0.0.1", 8099, true}, {"127.0.0.2", 8099, false}, {"::1", 81, true},
		{"10.0.0.1", 22, true}, {"any.org", 8443, true}, {"10.0.0.1", 8443, false}, {"localhost", 8443, false},
	} {
		if n.Allows(c.host, c.port) != c.want {
			t.Errorf("%s:%d: want %t", c.host, c.port, c.want)
		}
	}
	if got := fmt.Sprint(n.Loopback()); got != "[127.0.0.1:8099 [::1]:81]" {
		t.Errorf("the loopback ports are %s", got)
	}
	for _, text := range []string{"", "a.org:0", "a.org:65536", "a.org:https", "a*.org", "*.*.org", "*.10.0.0.1", "a b", "10.0.0.0/8"} {
		if r, err := ParseRule(text); err == nil {
			t.Errorf("%q is the rule %s", text, r)
		}
	}
}
