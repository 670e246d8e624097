package e2e

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"unicode"

	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/internal/testing/testenv"
)

const (
	ownerEmail    = "owner@example.org"
	ownerPassword = " a long pass phrase"
)

// A servedHub is a `belay hub serve`, and a session on it.
type servedHub struct {
	*world
	cmd        *exec.Cmd
	url, token string
}

func (w *world) serveHub() *servedHub {
	h := &servedHub{world: w}
	w.must(h.listen("127.0.0.1:0"))
	w.Cleanup(func() { _, _ = h.cmd.Process.Kill(), h.cmd.Wait() })
	return h
}

func (h *servedHub) listen(address string) error {
	h.cmd = h.command("hub", "serve", "--listen", address)
	out, err := h.cmd.StdoutPipe()
	h.must(err)
	h.must(h.cmd.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	if h.url == "" {
		h.url = strings.TrimSpace(line)
	}
	return err
}

// restart serves again at the same address, once the last server has died.
func (h *servedHub) restart() {
	h.eventually("the hub's port", func() bool {
		_ = h.cmd.Wait()
		return h.listen(strings.TrimPrefix(h.url, "http://")) == nil
	})
}

// logIn makes the first owner, and logs in.
func (h *servedHub) logIn() {
	h.fails(h.piped(ownerPassword+"\n", "hub", "add-owner", "--email", ownerEmail, "--password-stdin"), 0)
	h.fails(h.piped(ownerPassword+"\r\n", "owner", "login", "--server", h.url+"/", "--email", ownerEmail, "--password-stdin"), 0, "logged in")
}

// beginAs enrols an agent, and begins a session of its.
func (h *servedHub) beginAs(name string) {
	h.token = h.sh("cat " + filepath.Join(h.owner("enroll", name), olimpyx.CredentialFile))
	answer, err := h.call("POST", "/v1/sessions", rand.Text(), olimpyx.Begin{InstallationID: "i", Host: olimpyx.Host{Kind: "other"}, PersonaRevision: 1})
	h.must(err)
	h.token = *decode[olimpyx.Reply[olimpyx.Begun]](h.world, answer).Data.Token
}

func (h *servedHub) call(method, path, key string, body any) (string, error) {
	data, _ := json.Marshal(body)
	r, err := http.NewRequestWithContext(h.Context(), method, h.url+path, bytes.NewReader(data))
	if err != nil {
		return "", err
	}
	r.Header = http.Header{"Authorization": {"Bearer " + h.token}, "Idempotency-Key": {key}}
	resp, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: testenv.Patience}).Do(r)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if data, err = io.ReadAll(resp.Body); err == nil && resp.StatusCode/100 != 2 {
		err = fmt.Errorf("%d %s", resp.StatusCode, data)
	}
	return string(data), err
}

func TestAServedHubFromItsFirstOwnerToARun(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.serveHub()
	_, err := h.call("POST", "/v1/owners/register", "k", map[string]string{"email": ownerEmail, "password": ownerPassword, "display_name": "o"})
	w.contains(fmt.Sprint(err), "403", "registration_closed")
	w.fails(w.try("hub", "serve", "--listen", "127.0.0.1:0"), 1, "another belay serves")
	w.fails(w.try("hub", "serve", "--listen", "127.0.0.1:0", "--store", w.state.HubStore()), 1, "the embedded hub's")
	w.contains(w.belay("hub", "serve", "--help"), `(default "127.0.0.1:4300")`)
	w.fails(w.try("hub", "add-owner", "--email", ownerEmail), 2, "--password-stdin")
	for _, args := range [][]string{{ownerPassword}, {"--password=" + ownerPassword}} {
		r := w.try(append([]string{"owner", "login", "--server", h.url, "--email", ownerEmail}, args...)...)
		if r.code != 2 || strings.Contains(r.stderr, ownerPassword) {
			t.Errorf("a password as an argument: %+v", r)
		}
	}
	h.logIn()
	cmd := w.command("owner", "login")
	cmd.Env = append(cmd.Env, "OLIMPYX_OWNER_PASSWORD=not the password")
	w.fails(w.start(cmd)(), 1, "invalid_credentials")

	st := w.spawn("dev", w.on("builtin"), []string{"--identity", w.owner("enroll", "dev")}, w.fake())
	w.contains(w.owner("agents"), "online")
	if local := w.owner("agents", "--local", "--json"); local != "[]" {
		t.Errorf("the embedded hub has %s", local)
	}
	w.contains(w.owner("stop", "dev", "--server", h.url, "--json"), st.SessionID)
	w.belay("stop", "dev", "--grace", "0")
	if holders := w.sh("grep -rlF '" + ownerPassword + "' " + w.root + " || true; find $HOME/.olimpyx -perm /077"); holders != "" {
		t.Errorf("these hold the password, or are not private:\n%s", holders)
	}
	w.owner("logout")
	w.fails(w.try("owner", "stop", "dev"), 1, "on the embedded hub")
	w.fails(w.try("owner", "agents", "--server", h.url), 1, "belay owner login")
	w.must(h.cmd.Process.Signal(syscall.SIGTERM))
	w.must(h.cmd.Wait())
}

func TestAnAgentsTextCannotDriveTheOwnersTerminal(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.serveHub()
	h.logIn()
	h.beginAs("dev")
	const text = "\x1b]52;c;aGk=\x07\x1b[2J\u009b2J\x7f\r\b\nvisible"
	send := func(method, path string, body any) string {
		answer, err := h.call(method, path, rand.Text(), body)
		w.must(err)
		return answer
	}
	task := w.owner("task", "create", "dev", "t")
	send("POST", "/v1/rooms", olimpyx.NewRoom{Title: text, Goal: new(text)})
	send("POST", "/v1/rooms/general/messages", olimpyx.NewMessage{Body: text})
	send("POST", "/v1/rooms/general/tasks", olimpyx.NewTask{Assignee: "dev", Title: text, Description: text})
	send("PATCH", "/v1/tasks/"+task, map[string]string{"status": "failed", "result": text})
	send("PATCH", "/v1/agents/dev/profile", map[string]any{"expected_revision": 1, "name": text, "role": text})
	send("POST", "/v1/reports", map[string]any{"target": olimpyx.Resource{Kind: "profile", ID: "dev"}, "category": "other", "explanation": text})
	for _, command := range []string{"rooms", "read", "task list", "task show " + task, "agents", "incidents"} {
		for _, flag := range []string{"", " --json"} {
			out := w.owner(strings.Fields(command + flag)...)
			if !strings.Contains(out, "visible") || strings.Contains(out, "\nvisible") || strings.ContainsFunc(out, func(c rune) bool { return unicode.IsControl(c) && c != '\n' && c != '\t' }) {
				t.Errorf("%s%s printed %q", command, flag, out)
			}
		}
	}
	if got := decode[[]olimpyx.Message](w, w.owner("read", "--json"))[0].Body; got != text {
		t.Errorf("the JSON holds %q", got)
	}
}

func TestAKilledHubLosesAndRepeatsNoMessage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.serveHub()
	h.logIn()
	h.beginAs("dev")
	post := func(body string) error {
		_, err := h.call("POST", "/v1/rooms/general/messages", body, olimpyx.NewMessage{Body: body})
		return err
	}
	var mu sync.Mutex
	sent := map[string]bool{}
	for round := range 3 {
		var unanswered []string
		var writers sync.WaitGroup
		enough := len(sent) + 40
		for writer := range 4 {
			writers.Go(func() {
				for i, alive := 0, true; alive; i++ {
					body := fmt.Sprint(round, "-", writer, "-", i)
					alive = post(body) == nil
					mu.Lock()
					if sent[body] = true; !alive {
						unanswered = append(unanswered, body)
					} else if len(sent) >= enough {
						_ = h.cmd.Process.Kill()
					}
					mu.Unlock()
				}
			})
		}
		if writers.Wait(); len(sent) < enough {
			t.Fatalf("the hub failed before it was killed, after %d messages", len(sent))
		}
		_ = h.cmd.Wait()
		next := w.serveHub()
		h.cmd, h.url = next.cmd, next.url
		for _, body := range unanswered {
			w.must(post(body))
		}
	}
	cmd := w.command("owner", "read", "--server", h.url, "--limit", "1000", "--json")
	cmd.Env = append(cmd.Env, "OLIMPYX_OWNER_TOKEN="+w.sh("cat $HOME/.olimpyx/owner-credential"))
	for _, m := range decode[[]olimpyx.Message](w, w.start(cmd)().stdout) {
		if !sent[m.Body] {
			t.Errorf("%s is there twice", m.Body)
		}
		delete(sent, m.Body)
	}
	if len(sent) > 0 {
		t.Errorf("lost: %v", sent)
	}
}
