package login

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/store/statedir"
)

// On a busy machine an agent can read the login, and connect only well after another has used that token.
func TestASlowAgentIsMadeToReadARefreshedLogin(t *testing.T) {
	codex, err := harness.Find("codex", "", t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	s := StoreOf(statedir.Dir(t.TempDir()), codex)
	store := func(token string) {
		text := `{"tokens": {"refresh_token": "` + token + `"}}`
		if err := errors.Join(os.MkdirAll(s.folder(), 0o700), os.WriteFile(s.file(), []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	store("first")
	quick, slow := NewRefreshGuard(s), NewRefreshGuard(s)
	host := codex.Login.RefreshHosts[0]

	time.Sleep(2 * settle)
	if err := quick.BeforeDial(t.Context(), host); err != nil {
		t.Fatalf("the first agent may not refresh the login that it started with: %v", err)
	}
	store("second")

	time.Sleep(2 * settle)
	if err := slow.BeforeDial(t.Context(), "example.org:443"); err != nil {
		t.Errorf("a connection to another host failed: %v", err)
	}
	if err := slow.BeforeDial(t.Context(), host); !errors.Is(err, errRefreshed) {
		t.Fatalf("a connection that may carry the used token gave %v", err)
	}
	if err := slow.BeforeDial(t.Context(), host); err != nil {
		t.Errorf("the agent may not refresh the login that it has read again: %v", err)
	}
	store("third") // ends its turn
}
