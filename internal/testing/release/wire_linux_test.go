package release

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
)

// inBothDirections runs a test with a client of one version and a server of the other.
func inBothDirections(t *testing.T, test func(t *testing.T, client, server *version)) {
	t.Run("released client", func(t *testing.T) {
		t.Parallel()
		test(t, released(t), today(t))
	})
	t.Run("released server", func(t *testing.T) {
		t.Parallel()
		test(t, today(t), released(t))
	})
}

// newServer is a machine whose supervisor runs, with a repository that suits testdata/client.
func newServer(t *testing.T, v *version) *machine {
	m := newMachine(t, v.belay(t))
	m.installAgent(".")
	m.write("greet.sh", `echo "$GREETING" >greeting; exec ./fakeagent -box -hooks`)
	m.write("src/cart.txt", "a cart\n")
	m.sh("git init -q; git add src; git -c user.name=Operator -c user.email=operator@example.org commit -qm first")
	// The agent keeps the supervisor from exiting.
	m.belay("spawn", "anchor", "--substrate", "builtin", "--", "cat")
	return m
}

func TestControlSocket(t *testing.T) {
	t.Parallel()
	inBothDirections(t, func(t *testing.T, client, server *version) {
		m := newServer(t, server)
		m.install(readFile(t, client.belay(t)))
		m.belay("spawn", "other", "--substrate", "builtin", "--harness", "fake", "--", "./fakeagent", "-box", "-hooks")
		m.belay("send", "other", "hello")
		// For an agent with pipes, the supervisor calls the client back.
		r := m.run("piped", m.bin+"/belay", "run", "--", "sh", "-c", "cat; exit 3")
		if r.code != 3 || r.stdout != "piped" {
			t.Errorf("belay run: %+v", r)
		}
		if !runs(t, m.overview().SupervisorPID, server.belay(t)) {
			t.Fatal("the client has replaced the supervisor, so this test shows nothing")
		}
		m.succeed(client.client(t), "local", m.project)
		checkClientsWork(m)
	})
}

// checkClientsWork looks at what testdata/client's agent was given.
func checkClientsWork(m *machine) {
	contains(m.t, readFile(m.t, m.project+"/greeting"), "hello")
	contains(m.t, readFile(m.t, m.project+"/prompts.jsonl"), "first", `"!seven."`, `"Review the cart."`)
}

// A JSON decoder drops a field that it does not know, so a renamed one can pass unseen. The test therefore also
// compares every key that crossed the link with those that crossed it between two released ends.
func TestSSH(t *testing.T) {
	t.Parallel()
	want := golden(t, "ssh", func(t *testing.T, v *version) facts { return overSSH(t, v, v) })
	inBothDirections(t, func(t *testing.T, client, server *version) {
		checkKept(t, want, overSSH(t, client, server))
	})
}

func overSSH(t *testing.T, client, server *version) facts {
	host := newServer(t, server)
	m := newMachine(t, client.belay(t))
	hangUp := m.connect(host)

	// A command that runs on the host as a whole.
	r := m.run("piped", m.bin+"/belay", "--host", "web", "run", "--dir", "shop", "--env", "WORD=word", "--",
		"sh", "-c", `cat; echo "$WORD" >&2; exit 3`)
	if r.code != 3 || r.stdout != "piped" || !strings.Contains(r.stderr, "word") {
		t.Errorf("belay run: %+v", r)
	}

	// A team whose agent is there, and whose hub is here.
	m.write("belay.toml", `[agents.guest]
host = "web"
dir = "shop"
substrate = "builtin"
command = ["sh", "-c", "olimpyx message --room general --body from-afar; exec cat"]
`)
	m.belay("up")
	eventually(t, "the guest's message", func() bool {
		return strings.Contains(m.try("owner", "read").stdout, "from-afar")
	})
	contains(t, m.belay("status", "--host", "web,local"), "guest")
	m.belay("down", "--grace", "0")

	m.succeed(client.client(t), "web", host.project)
	checkClientsWork(host)
	hangUp()
	return readTaps(t, host)
}

type message struct {
	ID                    json.RawMessage
	Method                string
	Params, Result, Error json.RawMessage
}

// readTaps returns the shape of each call that crossed ssh, and of its answer.
func readTaps(t *testing.T, host *machine) facts {
	found := facts{}
	taps, err := filepath.Glob(host.root + "/tap/*.in")
	must(t, err)
	for _, tap := range taps {
		fromClient := readMessages(t, tap)
		fromServer := readMessages(t, strings.TrimSuffix(tap, ".in")+".out")
		found.addCalls(t, fromClient, fromServer)
		found.addCalls(t, fromServer, fromClient)
	}
	return found
}

// readMessages skips the greeting, and a last message that the end of the login cut short.
func readMessages(t *testing.T, path string) (messages []message) {
	text := readFile(t, path)
	for stream := json.NewDecoder(strings.NewReader(text[max(0, strings.Index(text, "{")):])); ; {
		var next message
		if stream.Decode(&next) != nil {
			return messages
		}
		messages = append(messages, next)
	}
}

func (f facts) addCalls(t *testing.T, caller, callee []message) {
	methods := map[string]string{}
	for _, call := range caller {
		if call.Method != "" {
			methods[string(call.ID)] = call.Method
			f.addJSON(t, call.Method+" params", string(call.Params))
		}
	}
	for _, answer := range callee {
		if answer.Method == "" {
			f.addJSON(t, methods[string(answer.ID)]+" result", string(answer.Result))
			f.addJSON(t, methods[string(answer.ID)]+" error", string(answer.Error))
		}
	}
}
