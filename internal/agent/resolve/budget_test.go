package resolve

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/policies"
)

func TestABudgetThatCannotBeCountedIsRefused(t *testing.T) {
	const accepted, noKey = "<nil>", "it has no API key"
	for _, c := range []struct{ harness, env, want string }{
		{"claude", "ANTHROPIC_API_KEY=k", accepted},
		{"claude", "ANTHROPIC_API_KEY=k CLAUDE_CODE_OAUTH_TOKEN= CLAUDE_CODE_USE_BEDROCK=0", accepted},
		{"claude", "", noKey},
		{"claude", "OPENAI_API_KEY=k", noKey},
		{"claude", "OPENAI_API_KEY=k CLAUDE_CODE_OAUTH_TOKEN=s3cret", "CLAUDE_CODE_OAUTH_TOKEN"},
		{"claude", "ANTHROPIC_API_KEY=k CLAUDE_CODE_USE_BEDROCK=1", "CLAUDE_CODE_USE_BEDROCK"},
		{"codex", "ANTHROPIC_API_KEY=k OPENAI_BASE_URL=http://localhost:1", noKey},
		{"gemini", "GEMINI_API_KEY=k GOOGLE_GENAI_USE_VERTEXAI=true", "GOOGLE_GENAI_USE_VERTEXAI"},
		{"pi", "ANTHROPIC_API_KEY=k ANTHROPIC_OAUTH_TOKEN=s3cret", "ANTHROPIC_OAUTH_TOKEN"},
		{"opencode", "GEMINI_API_KEY=k OPENCODE_API_KEY=s3cret", "OPENCODE_API_KEY"},
		{"opencode", "OPENROUTER_API_KEY=k", accepted},
		{"claude", "AWS_BEARER_TOKEN_BEDROCK=k CLAUDE_CODE_USE_BEDROCK=1", accepted},
		{"generic", "", accepted},
		{"generic", "OPENAI_API_KEY=k", accepted},
		{"generic", "OPENAI_BASE_URL=http://localhost:1", noKey},
		{"generic", "OPENAI_API_KEY=k GROQ_API_KEY=s3cret", "GROQ_API_KEY"},
	} {
		profile, err := harness.Find(c.harness, c.harness, t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		env := map[string]string{}
		for entry := range strings.FieldsSeq(c.env) {
			name, value, _ := strings.Cut(entry, "=")
			env[name] = value
		}
		got := fmt.Sprint(checkCountable(policies.Policy{Budget: policies.Budget{Tokens: 1}}, profile, env))
		if !strings.Contains(got, c.want) || strings.Contains(got, "s3cret") {
			t.Errorf("%s with %s: got %s, want %s", c.harness, c.env, got, c.want)
		}
	}
}
