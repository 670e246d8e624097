package release

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/belay/belay/supervisor"
)

const modelKey = "dummy-model-key-of-the-pins"

// installAgent puts the release's fake agent in a folder of the project, and its profile in the home.
// Today's fake agent is free to change.
func (m *machine) installAgent(dir string) {
	old := released(m.t)
	m.write(dir+"/fakeagent", readFile(m.t, old.build(m.t, "fakeagent", "./internal/fakeagent")))
	m.write("../.config/belay/harnesses/fake.toml", readFile(m.t, old.source+"/internal/e2e/testdata/fake.toml"))
}

// serveModel gives the operator a key for a model API on loopback, whose every reply costs 7 and 3 tokens.
func (m *machine) serveModel() {
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Api-Key") != modelKey {
			http.Error(w, "wrong key", http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"type":"message","role":"assistant","content":[],"usage":{"input_tokens":7,"output_tokens":3}}`)
	}))
	m.t.Cleanup(model.Close)
	// The policy does not allow this one.
	forbidden := httptest.NewServer(http.NotFoundHandler())
	m.t.Cleanup(forbidden.Close)
	m.env = append(m.env, "ANTHROPIC_API_KEY="+modelKey, "ANTHROPIC_BASE_URL="+model.URL, "FORBIDDEN="+forbidden.URL)
}

// writeTeam makes testdata/project the project: dev on builtin and qa on tmux, each in a repository of its own.
func (m *machine) writeTeam() {
	for _, program := range []string{"tmux", "git", "curl"} {
		needProgram(m.t, program)
	}
	m.serveModel()
	must(m.t, os.CopyFS(m.project, os.DirFS("testdata/project")))
	m.write("../.gitconfig", "[user]\nname = Operator\nemail = operator@example.org\n")
	for _, name := range []string{"dev", "qa"} {
		m.installAgent(name)
		m.write(name+"/agent.sh", readFile(m.t, "testdata/project/agent.sh"))
		m.write(name+"/.gitignore", "fakeagent\n")
		m.write(name+"/src/cart.txt", "a cart\n")
		m.write(name+"/tracked.txt", "as committed\n")
		m.sh("cd " + name + "; git init -q; git add .; git commit -qm first")
		m.write(name+"/there-before.txt", "untracked\n")
	}
}

// work has an agent of that team do what agent.sh says, and waits until it has.
func (m *machine) work(name, step string) {
	m.t.Helper()
	done := filepath.Join(m.project, name, "src", "did-"+step)
	_ = os.Remove(done)
	m.write(name+"/src/do-"+step, "")
	eventually(m.t, name+" to "+step, func() bool {
		_, err := os.Stat(done)
		return err == nil
	})
}

func (m *machine) overview(name ...string) supervisor.Overview {
	m.t.Helper()
	return decode[supervisor.Overview](m.t, m.belay(append([]string{"status", "--json"}, name...)...))
}

func (m *machine) status(name string) supervisor.Status {
	m.t.Helper()
	return m.overview(name).Agents[0]
}

func (m *machine) waitTokens(name string, input int) {
	m.t.Helper()
	eventually(m.t, fmt.Sprint(name, " to have used ", input, " tokens"), func() bool {
		return int(m.status(name).Tokens.Input) == input
	})
}
