package participant_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/textfile"
	"github.com/belay/belay/internal/testing/fakes/fakehub"
	"github.com/belay/belay/participant"
)

func TestEditedHomeReadsTheSame(t *testing.T) {
	f := onStandin(t, fakehub.Options{})
	config, err := textfile.ReadSmall(f.home, "config.json")
	f.check(err)
	token, err := textfile.ReadSmall(f.home, "credential")
	f.check(err)
	edited := strings.NewReplacer("\n", "\r\n", f.standin.URL, f.standin.URL+"/", `"profileRevision": 1,`, "").Replace(string(config))
	f.writeHome("\ufeff"+edited+"\r\n", "\ufeff"+string(token)+"\r\n")

	if id := f.load().id; id.ServerURL != f.standin.URL || id.ProfileRevision != 1 {
		t.Errorf("loaded %+v", id)
	}
	f.begin()
	if entries, _ := os.ReadDir(f.home); len(entries) != 2 {
		t.Errorf("the home now holds %v", entries)
	}
}

func TestBadHome(t *testing.T) {
	good := configFor("http://127.0.0.1:1")
	for _, c := range []struct{ name, config, credential, want string }{
		{"empty", "", "", "config.json: file does not exist"},
		{"no credential", good, "", "credential: file does not exist"},
		{"blank credential", good, "\n", "bare agent token"},
		{"two lines", good, someToken + "\n" + someToken, "bare agent token"},
		{"broken JSON", "{", someToken, "config.json: unexpected end"},
		{"owner", `{"kind": "olimpyx.owner-config/1"}`, "", "owner's home"},
		{"old owner", `{"email": "a@example.org", "agents": []}`, "", "owner's home"},
		{"no agent", `{"installationId": "i"}`, someToken, "agentId"},
		{"no installation", `{"agentId": "a"}`, someToken, "installationId"},
		{"no scheme", configFor("127.0.0.1:4300"), someToken, "serverUrl"},
		{"no host", configFor("http://"), someToken, "serverUrl"},
		{"no socket", configFor("unix:"), someToken, "serverUrl"},
		{"query", configFor("http://127.0.0.1?a"), someToken, "serverUrl"},
		{"password", configFor("http://me:" + someToken + "@127.0.0.1"), someToken, "serverUrl"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t)
			f.writeHome(c.config, c.credential)
			_, err := participant.LoadIdentity(f.home)
			wantClear(t, err, c.want)
		})
	}
}

func wantClear(t *testing.T, err error, want string) {
	t.Helper()
	text := fmt.Sprint(err)
	if !strings.HasPrefix(text, "cannot ") || !strings.Contains(text, want) || hint.Of(err) == "" {
		t.Errorf("error %q with hint %q, want %q and a hint", text, hint.Of(err), want)
	}
	if strings.ContainsAny(text, "\n\r\x1b\u202e") || strings.Contains(text, someToken) || len(text) > 400 {
		t.Errorf("error %q is not one short, clean line", text)
	}
}

func TestTokensAreNotPrinted(t *testing.T) {
	f := onMock(t, scripted(nil))
	s := f.begin()
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		for _, v := range []any{f.id, &f.id, s} {
			if text := fmt.Sprintf(verb, v); strings.Contains(text, someToken) {
				t.Errorf("%s prints %s", verb, text)
			}
		}
	}
}
