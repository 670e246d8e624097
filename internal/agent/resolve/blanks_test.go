package resolve

import (
	"syscall"
	"testing"

	"github.com/belay/belay/internal/model/spec"
)

func TestAValueInsideAnotherLeavesNothingOfEither(t *testing.T) {
	secrets := spec.Secrets{Agent: map[string]string{
		"DB_USER":      "appadmin",
		"DATABASE_URL": "postgres://appadmin:hunter2@db/shop",
		"SAME_URL":     "postgres://appadmin:hunter2@db/shop",
	}}
	for range 100 { // A map's order differs from one call to the next.
		got := secrets.Redact("appadmin cannot open postgres://appadmin:hunter2@db/shop")
		if got != "[$DB_USER] cannot open [$DATABASE_URL]" {
			t.Fatalf("got %q", got)
		}
	}
}

func TestSettingsAreLeftAndAnythingElseIsBlanked(t *testing.T) {
	for _, c := range []struct {
		name, value string
		left        bool
	}{
		{"NODE_ENV", "production", true},
		{"ASPNETCORE_ENVIRONMENT", "Development", true},
		{"DEPLOY_TO", "production", true},
		{"DB_HOST", "localhost", true},
		{"DEBIAN_FRONTEND", "noninteractive", true},
		{"AWS_REGION", "eu-central-1", true},
		{"ANTHROPIC_MODEL", "claude-sonnet-4-5-20250929", true},
		{"GIT_BRANCH", "feature/checkout", true},
		{"TERM", "xterm-256color", true},
		{"K", "swordfish", false},
		{"DB_PASSWORD", "production", false},
		{"pgpass", "required", false},
		{"SECRET_MODE", "open-sesame", false},
		{"APP_ENV", "A=1 TOKEN=abc", false},
		{"APP_ENV", "c2VjcmV0LXZhbHVl", false},
		{"APP_MODE", "9f86d081884c7d65", false},
		{"APP_NAME", "123e4567-e89b-12d3-a456-426614174000", false},
		{"APP_MODEL", "https://me:pw@models.example", false},
	} {
		want := "[$" + c.name + "]"
		if c.left {
			want = c.value
		}
		secrets := spec.Secrets{Agent: map[string]string{c.name: c.value}}
		if got := secrets.Redact(c.value); got != want {
			t.Errorf("%s=%s gave %q", c.name, c.value, got)
		}
	}
}

func TestTheUmaskIsTheCallersPresentOne(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	for _, mask := range []int{0o027, 0o002} {
		syscall.Umask(mask)
		if got := umask(); got != mask {
			t.Errorf("got %#o, want %#o", got, mask)
		}
	}
}
