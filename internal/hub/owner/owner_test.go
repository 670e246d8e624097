package owner

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/participant"
)

// says wants an error whose message or hint has this part.
func says(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error()+hint.Of(err), part) {
		t.Errorf("got %v (%s), want %q", err, hint.Of(err), part)
	}
}

func write(t *testing.T, path, text string) {
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(text), 0o600))
}

func TestALostEnrolmentLeavesOneAgent(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, s *server, c *Client) {
		s.loseAnswers("enroll", 1)
		e, err := c.Enrol(t.Context(), "dev", "", olimpyx.Persona{})
		check(t, err)
		identity, err := participant.LoadIdentity(e.Home)
		check(t, err)
		agents, err := c.Agents(t.Context())
		check(t, err)
		if live := named(agents, "dev"); len(agents) != 2 || len(live) != 1 || live[0] != identity.AgentID || identity.ServerURL != s.URL {
			t.Errorf("the identity is %+v, and the agents %+v", identity, agents)
		}
		_, err = c.Enrol(t.Context(), "dev", t.TempDir(), olimpyx.Persona{})
		says(t, err, "you have an agent named dev")
		_, err = c.Enrol(t.Context(), "other", e.Home, olimpyx.Persona{})
		says(t, err, "is not empty")
		stopped, err := c.Stop(t.Context(), "dev", "")
		if err != nil || stopped.AgentID != e.AgentID {
			t.Errorf("got %+v, %v", stopped, err)
		}
		_, err = c.Restrict(t.Context(), "dev", "", 0)
		says(t, err, "only moderators")
		for range 2 {
			if revoked, err := c.Revoke(t.Context(), "dev"); err != nil || revoked.AgentID != e.AgentID {
				t.Errorf("got %+v, %v", revoked, err)
			}
		}
	})
}

func TestPostingAndReading(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, s *server, c *Client) {
		ctx := t.Context()
		_, err := c.Post(ctx, "", olimpyx.NewMessage{Body: "x"}, "")
		says(t, err, "--room")
		_, err = c.CreateRoom(ctx, olimpyx.NewRoom{Title: "Index audit"}, "")
		check(t, err)
		s.loseAnswers("messages", 1)
		root, err := c.Post(ctx, "index AUDIT", olimpyx.NewMessage{Body: "0"}, "")
		check(t, err)
		for i := 1; i < 120; i++ {
			_, err := c.Post(ctx, "", olimpyx.NewMessage{Body: fmt.Sprint(i), ReplyTo: root.MessageID}, "")
			check(t, err)
		}
		for _, row := range []struct {
			thread          string
			limit, first, n int
		}{{"", 500, 0, 120}, {"", 110, 10, 110}, {root.MessageID, 110, 0, 110}} {
			messages, err := c.Read(ctx, root.RoomID, row.thread, row.limit)
			if err != nil || len(messages) != row.n {
				t.Fatalf("%+v: %d messages, %v", row, len(messages), err)
			}
			for i, m := range messages {
				if m.Body != fmt.Sprint(row.first+i) {
					t.Fatalf("%+v: message %d is %s", row, i, m.Body)
				}
			}
		}
		_, err = c.CreateRoom(ctx, olimpyx.NewRoom{Title: "Index audit"}, "")
		check(t, err)
		_, err = c.Read(ctx, "Index audit", "", 1)
		says(t, err, "2 rooms are called")
	})
}

func TestAnUnknownOutcomeNamesItsKey(t *testing.T) {
	t.Parallel()
	s := newServer(t, "B")
	c := s.client(t)
	s.loseAnswers("rooms", attempts)
	_, err := c.CreateRoom(t.Context(), olimpyx.NewRoom{Title: "r"}, "")
	_, after, _ := strings.Cut(hint.Of(err), "--id ")
	key, _, _ := strings.Cut(after, " ")
	_, err = c.CreateRoom(t.Context(), olimpyx.NewRoom{Title: "r"}, key)
	check(t, err)
	if rooms, err := c.Rooms(t.Context(), 10); err != nil || len(rooms) != 2 {
		t.Errorf("the rooms are %+v, %v", rooms, err)
	}
}

func TestBadInputIsNotSent(t *testing.T) {
	s := newServer(t, "A")
	c := s.client(t)
	_, err := c.CreateRoom(t.Context(), olimpyx.NewRoom{Title: "r", Description: "use\n" + "sk-" + strings.Repeat("x", 20)}, "")
	says(t, err, "nothing was sent")
	_, err = c.Cancel(t.Context(), "../owners/logout?")
	says(t, err, "not the id of a task")
	_, err = c.Enrol(t.Context(), "../x", "", olimpyx.Persona{})
	says(t, err, "an agent's name")
	if s.requests != 0 {
		t.Errorf("%d requests were sent", s.requests)
	}
}

func TestNoRedirectIsFollowed(t *testing.T) {
	s := newServer(t, "B")
	front := httptest.NewServer(http.RedirectHandler(s.URL+"/v1/owners/login", http.StatusTemporaryRedirect))
	defer front.Close()
	_, err := Login(t.Context(), s.dir, s.home, front.URL, account)
	if says(t, err, "redirects are not followed"); s.requests != 0 {
		t.Error("the password went on to another server")
	}
}

func TestLoginSharesTheReferenceClientsHome(t *testing.T) {
	t.Setenv("OLIMPYX_OWNER_TOKEN", "")
	s, other := newServer(t, "A"), newServer(t, "A")
	_, err := s.hub.AddOwner(t.Context(), account, "", false)
	check(t, err)
	write(t, s.home.path("config.json"), "\ufeff"+`{"serverUrl": "`+s.URL+`/", "email": "owner@example.org", "hosts": ["codex"]}`+"\r\n")
	_, err = Login(t.Context(), s.dir, s.home, "", olimpyx.Login{Password: account.Password})
	check(t, err)
	chosen, err := Chosen(s.dir)
	check(t, err)
	c, err := Remote(chosen, s.home)
	check(t, err)
	e, err := c.Enrol(t.Context(), "dev", "", olimpyx.Persona{Name: "Archi"})
	check(t, err)
	_, err = c.Stop(t.Context(), "dev", "")
	check(t, err)
	var kept struct {
		config
		Kind  string
		Hosts []string
	}
	check(t, readJSON(string(s.home), "config.json", &kept))
	if kept.Kind != "olimpyx.owner-config/1" || len(kept.Hosts) != 1 || len(kept.Agents) != 1 || kept.Agents[0] != (configAgent{"dev", e.AgentID, s.home.path("agents/dev")}) {
		t.Errorf("the config is %+v", kept)
	}

	_, err = Remote(other.URL, s.home)
	says(t, err, "holds no login")
	_, err = Login(t.Context(), s.dir, s.home, other.URL, account)
	says(t, err, "OLIMPYX_OWNER_HOME")
	_, err = Login(t.Context(), s.dir, Home(e.Home), other.URL, account)
	if says(t, err, "an agent's home"); other.requests != 0 {
		t.Error("another server was asked")
	}

	check(t, Logout(t.Context(), s.dir, s.home))
	_, err = c.Agents(t.Context())
	says(t, err, "401")
	if chosen, err := Chosen(s.dir); chosen != "" || err != nil {
		t.Errorf("after a logout the server is %q, %v", chosen, err)
	}
}

func TestWhereATokenComesFrom(t *testing.T) {
	const server = "https://hub.example.org"
	home, key, nonce := Home(t.TempDir()), strings.Repeat("k", 32), []byte("twelve bytes")
	block, err := aes.NewCipher([]byte(key))
	check(t, err)
	gcm, err := cipher.NewGCM(block)
	check(t, err)
	sealed := gcm.Seal(nil, nonce, []byte(`{"owner": {"password": "p", "access_token": "vault"}}`), nil)
	vault, err := json.Marshal(map[string]any{"v": 1, "iv": nonce, "data": sealed[:len(sealed)-16], "tag": sealed[len(sealed)-16:]})
	check(t, err)
	write(t, home.path("vault.enc"), string(vault))
	write(t, home.path("config.json"), `{"serverUrl": "`+server+`"}`)
	write(t, home.path("key"), strings.Repeat("x", 32))
	t.Setenv("OLIMPYX_MASTER_KEY", home.path("key"))
	t.Setenv("OLIMPYX_OWNER_TOKEN", "")
	_, err = home.token(server)
	says(t, err, "cannot open")
	for _, step := range []struct {
		do   func()
		want string
	}{
		{func() { write(t, home.path("key"), key) }, "vault"},
		{func() { write(t, home.path("owner-credential"), "file\r\n") }, "file"},
		{func() { t.Setenv("OLIMPYX_OWNER_TOKEN", "variable") }, "variable"},
	} {
		step.do()
		if got, err := home.token(server); got != step.want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, step.want)
		}
	}
}
