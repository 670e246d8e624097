package harness

import (
	"slices"
	"strings"
	"testing"
)

// The hosts are those that each program's own login code calls, to get a token and then to use it.
func TestProfilesAllowTheHostsOfTheirLogins(t *testing.T) {
	const (
		claudePlan = "platform.claude.com api.anthropic.com"
		chatGPT    = "auth.openai.com chatgpt.com"
	)
	for name, logins := range map[string][]string{
		"claude":   {claudePlan},
		"codex":    {chatGPT},
		"gemini":   {"oauth2.googleapis.com cloudcode-pa.googleapis.com"},
		"opencode": {chatGPT, "opencode.ai", "api.githubcopilot.com"},
		"pi":       {claudePlan, chatGPT, "oauth2.googleapis.com generativelanguage.googleapis.com"},
	} {
		hosts := builtin(t, name).profile.Hosts
		for host := range strings.FieldsSeq(strings.Join(logins, " ")) {
			if !slices.Contains(hosts, host+":443") {
				t.Errorf("%s cannot reach %s", name, host)
			}
		}
		if slices.Contains(hosts, "github.com:443") || slices.Contains(hosts, "api.github.com:443") {
			t.Errorf("%s could push the project to anyone's repository", name)
		}
	}
}
