package e2e

import (
	"context"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/hub/hubserver"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/internal/testing/fakes/fakehub"
	"github.com/belay/belay/participant"
)

// A team is the agents a and b, who share a room on some hub.
type team struct {
	*world
	room string
	// server is nil on belay's own hub.
	server *fakehub.Server
	// outside means that the agents have identities of their own.
	outside bool
}

// The hubs: the stand-in's two revisions, and belay's own, embedded or over HTTP.
var (
	realHubs = []string{"A", "B"}
	allHubs  = []string{"A", "B", "embedded"}
)

func onHubs(t *testing.T, hubs []string, test func(m *team)) {
	t.Parallel()
	for _, kind := range hubs {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(newTeam(t, kind))
		})
	}
}

func newTeam(t testing.TB, kind string) *team {
	m := &team{world: newWorld(t), room: olimpyx.SharedRoom, outside: kind != "embedded"}
	enrol := func(name string) { m.belay("run", "--name", name, "--", "true") }
	switch kind {
	case "served":
		h, err := hubserver.Open(m.path("hub.db"))
		m.must(err)
		server := httptest.NewServer(h)
		m.Cleanup(func() { server.Close(); m.must(h.Close()) })
		enrol = func(name string) { m.must(h.Enrol(context.Background(), m.identityDir(name), name, server.URL)) }
	case "A", "B":
		m.server = fakehub.Start(t, fakehub.Options{Revision: fakehub.Revision(kind), HeartbeatSeconds: 2})
		enrol = func(name string) { m.server.Identity(t, m.identityDir(name)) }
	}
	enrol("a")
	enrol("b")
	if m.server != nil {
		m.room = m.server.Room()
		m.sh(`sed -i 's/^{$/{"pollSeconds": 0.2,/' ../ids/*/config.json`)
	}
	m.Cleanup(func() { m.try("shutdown", "--grace", "0") })
	return m
}

// identityDir is an agent's participant home.
func (m *team) identityDir(name string) string {
	if m.outside {
		return m.path("ids/" + name)
	}
	return m.state.Agent(name).Identity()
}

func (m *team) identity(name string) participant.Identity {
	id, err := participant.LoadIdentity(m.identityDir(name))
	m.must(err)
	return id
}

func (m *team) id(name string) string { return m.identity(name).AgentID }

func (m *team) as(name string) []string {
	if m.outside {
		return []string{"--identity", m.identityDir(name)}
	}
	return nil
}

func script(text string, args ...string) []string {
	return append([]string{"--", "sh", "-c", text, "sh"}, args...)
}

// fakeHere is the command of a fake agent that a script can run.
func (m *team) fakeHere(flags ...string) []string {
	m.sh("cp " + binary("fakeagent") + " .")
	return append([]string{"./fakeagent"}, m.fake(flags...)[2:]...)
}

// tryAs runs one participant command, in a run of its own.
func (m *team) tryAs(name string, args ...string) result {
	return m.try(slices.Concat([]string{"run", "--name", name}, m.as(name), script(`exec olimpyx "$@"`, args...))...)
}

// do is tryAs for a command that must succeed. Its words are a format, split at spaces.
func (m *team) do(name, format string, args ...any) string {
	m.Helper()
	r := m.tryAs(name, strings.Fields(fmt.Sprintf(format, args...))...)
	if r.code != 0 {
		m.Fatalf("%s: "+format+": exit %d\n%s%s", append(append([]any{name}, args...), r.code, r.stdout, r.stderr)...)
	}
	return r.stdout
}

func data[T any](m *team, answer string) T {
	m.Helper()
	return decode[olimpyx.Reply[T]](m.world, answer).Data
}

// post has b post a message.
func (m *team) post(body string) (messageID string) {
	m.Helper()
	r := m.tryAs("b", "message", "--room", m.room, "--body", body)
	m.fails(r, 0)
	return data[olimpyx.Message](m, r.stdout).MessageID
}

func (m *team) bodies(answer string) (all []string) {
	for _, message := range data[[]olimpyx.Message](m, answer) {
		all = append(all, message.Body)
	}
	return all
}

// heard is what listen prints.
type heard struct {
	Status string
	Data   []olimpyx.Event
	Stop   struct {
		Code    string
		TaskIDs []string `json:"task_ids"`
	}
	Error struct{ Code string }
}
