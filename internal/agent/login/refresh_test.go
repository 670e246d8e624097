package login

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/store/statedir"
)

// twoAgents share a login of codex's that has settled.
type twoAgents struct {
	*testing.T
	store         Store
	first, second *RefreshGuard
}

func newTwoAgents(t *testing.T) *twoAgents {
	t.Parallel()
	codex, err := harness.Find("codex", "", t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	a := &twoAgents{T: t, store: StoreOf(statedir.Dir(t.TempDir()), codex)}
	a.write(`{"refresh_token": "first"}`)
	a.first, a.second = NewRefreshGuard(a.store), NewRefreshGuard(a.store)
	time.Sleep(2 * settle)
	return a
}

func (a *twoAgents) write(text string) {
	if err := errors.Join(os.MkdirAll(a.store.folder(), 0o700), os.WriteFile(a.store.file(), []byte(text), 0o600)); err != nil {
		a.Error(err)
	}
}

func (a *twoAgents) wantDial(g *RefreshGuard, want error) {
	a.Helper()
	if err := g.BeforeDial(a.Context(), a.store.profile.Login.RefreshHosts[0]); !errors.Is(err, want) {
		a.Fatalf("the connection gave %v, want %v", err, want)
	}
}

// On a busy machine an agent can read the login, and connect only well after another has used that token.
func TestASlowAgentIsMadeToReadARefreshedLoginOnce(t *testing.T) {
	a := newTwoAgents(t)
	a.wantDial(a.first, nil)
	a.write(`{"refresh_token": "second"}`)
	time.Sleep(2 * settle)
	if err := a.second.BeforeDial(t.Context(), "example.org:443"); err != nil {
		t.Errorf("a connection to another host failed: %v", err)
	}
	a.wantDial(a.second, errRefreshed)
	a.wantDial(a.second, nil)
}

func TestAnAgentMayRefreshTheLoginThatItStored(t *testing.T) {
	a := newTwoAgents(t)
	a.wantDial(a.first, nil)
	a.write(`{"refresh_token": "second"}`)
	time.Sleep(2 * settle)
	a.wantDial(a.first, nil)
}

func TestATurnLastsUntilTheNewLoginIsWritten(t *testing.T) {
	a := newTwoAgents(t)
	a.wantDial(a.first, nil)
	a.write("")
	time.Sleep(4 * poll)
	late := time.AfterFunc(2*settle, func() { a.write(`{"refresh_token": "second"}`) })
	defer late.Stop()
	a.wantDial(a.second, errRefreshed)
}
