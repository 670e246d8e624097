package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// vendor stands in for the login and model hosts of Anthropic and OpenAI. Each refresh token works once.
type vendor struct {
	model http.Handler

	mu sync.Mutex
	// issued counts the tokens, and access is the only one that works.
	issued, reused int
	access         string
}

var refreshToken = regexp.MustCompile(`rotating-(\d+)`)

// answers are the vendor's fixed replies, by the end of their paths.
var answers = map[string]string{
	"/deviceauth/usercode": `{"device_auth_id":"d","user_code":"ABCD","interval":"1"}`,
	"/deviceauth/token":    `{"authorization_code":"c","code_challenge":"c","code_verifier":"v"}`,
	"/oauth/profile":       `{"account":{"uuid":"u","email":"a@example.org"},"organization":{"uuid":"o","organization_type":"claude_max"}}`,
	"/accounts/check": `{"accounts":[{"id":"acc","plan_type":"plus","structure":"personal","workspace_backend_origin":"https://chatgpt.com",
		"account_routing_override":"NO_CONSTRAINT"}],"default_account_id":"acc","account_ordering":["acc"]}`,
}

func (v *vendor) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	for path, answer := range answers {
		if strings.HasSuffix(r.URL.Path, path) {
			rw.Header().Set("Content-Type", "application/json")
			fmt.Fprint(rw, answer)
			return
		}
	}
	if strings.HasSuffix(r.URL.Path, "/oauth/token") {
		v.issue(rw, r)
		return
	}
	v.mu.Lock()
	valid := r.Header.Get("Authorization") == "Bearer "+v.access
	v.mu.Unlock()
	if !valid && (strings.HasSuffix(r.URL.Path, "/messages") || strings.HasSuffix(r.URL.Path, "/responses")) {
		http.Error(rw, `{"type":"error","error":{"type":"authentication_error","message":"expired"}}`, http.StatusUnauthorized)
		return
	}
	v.model.ServeHTTP(rw, r)
}

func (v *vendor) issue(rw http.ResponseWriter, r *http.Request) {
	rw.Header().Set("Connection", "close") // real refreshes are hours apart
	body, _ := io.ReadAll(r.Body)
	given := refreshToken.FindString(string(body))
	if given != "" {
		time.Sleep(500 * time.Millisecond) // a slow refresh lets a second agent start one too, unless a lock stops it
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if given != "" && given != fmt.Sprint("rotating-", v.issued) {
		v.reused++
		http.Error(rw, `{"error":{"code":"refresh_token_reused"}}`, http.StatusUnauthorized)
		return
	}
	v.issued++
	claims := fmt.Sprintf(`{"n":%d,"exp":%d,"email":"a@example.org","https://api.openai.com/auth":`+
		`{"chatgpt_account_id":"acc","chatgpt_plan_type":"plus","chatgpt_user_id":"u"}}`, v.issued, time.Now().Unix()+1e6)
	v.access = "eyJhbGciOiJub25lIn0." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".x"
	rw.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(rw, `{"access_token":%[1]q,"id_token":%[1]q,"refresh_token":"rotating-%d","expires_in":1000000,`+
		`"scope":"user:inference user:profile","account":{"uuid":"u"},"organization":{"uuid":"o"}}`, v.access, v.issued)
}

// expire ends the access token, and returns the counts so far.
func (v *vendor) expire() (issued, reused int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.access = "expired"
	return v.issued, v.reused
}

// behindProxy replaces the world's key and base URL with a proxy and a CA, which lead every host to a new vendor.
func (w *world) behindProxy() *vendor {
	v := &vendor{model: httputil.NewSingleHostReverseProxy(w.mockURL())}
	certificate, authority := w.certificateFor("*.anthropic.com", "*.claude.com", "*.openai.com", "chatgpt.com")
	server := httptest.NewUnstartedServer(v)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	w.Cleanup(server.Close)
	proxy := w.site(func(rw http.ResponseWriter, _ *http.Request) {
		inner, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			return
		}
		defer inner.Close()
		outer, _, _ := http.NewResponseController(rw).Hijack()
		defer outer.Close()
		fmt.Fprint(outer, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(inner, outer) }()
		_, _ = io.Copy(outer, inner)
	})
	w.env = append(w.env[:len(w.env)-2], "HTTPS_PROXY=http://"+proxy.address,
		"SSL_CERT_FILE="+authority, "NODE_EXTRA_CA_CERTS="+authority)
	return v
}

// certificateFor returns a server's certificate, and the file of a new CA that signed it.
func (w *world) certificateFor(names ...string) (tls.Certificate, string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	w.must(err)
	from, to := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test CA"}, NotBefore: from, NotAfter: to,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	root, err := x509.CreateCertificate(rand.Reader, ca, ca, key.Public(), key)
	w.must(err)
	server := &x509.Certificate{Subject: pkix.Name{CommonName: "vendor"}, NotBefore: from, NotAfter: to, DNSNames: names}
	leaf, err := x509.CreateCertificate(rand.Reader, server, ca, key.Public(), key)
	w.must(err)
	file := w.write("vendor-ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root})))
	return tls.Certificate{Certificate: [][]byte{leaf}, PrivateKey: key}, file
}

// Two agents, one at each level, find their token expired at the same moment, twice over.
func TestRealCLIsShareARotatingLogin(t *testing.T) {
	for _, c := range []realCLI{claude, codex} {
		withCLI(t, c, "login", func(w *world) {
			v := w.behindProxy()
			login := w.command("login", c.name)
			login.Stdin = strings.NewReader("code#state\n")
			if r := w.start(login)(); r.code != 0 {
				w.Fatalf("belay login: %+v", r)
			}
			agents := map[string]string{"dev": "full", "qa": "landlock"}
			for name, level := range agents {
				w.spawn(name, []string{"--policy", w.write(level+".toml", at(level)), "--", c.name})
			}
			for name := range agents {
				w.waitFor(name, "idle")
			}
			for round := range 2 {
				v.expire()
				var both sync.WaitGroup
				for name := range agents {
					both.Go(func() { w.prompt(name, fmt.Sprintf("[say round%d-%s]", round, name)) })
				}
				both.Wait()
				for name := range agents {
					w.waitText(name, fmt.Sprintf(`[^y] round%d-%s`, round, name))
					w.waitFor(name, "idle")
				}
			}
			if issued, reused := v.expire(); issued < 3 || reused > 0 {
				w.Errorf("%d tokens were issued, and %d refresh tokens were used twice", issued, reused)
			}
			w.contains(w.belay("receipt", "dev"), "shared with all "+c.name+" agents")
			if found := w.filesHolding(w.root, "rotating-"); len(found) != 1 || !strings.HasPrefix(found[0], w.state.Logins()) {
				w.Errorf("a refresh token is in %v", found)
			}
		})
	}
}

// standInCodex logs in as codex does, and otherwise runs its last argument as a script.
const standInCodex = `#!/bin/sh
if [ "$1" = login ]; then
	[ -z "$3$OPENAI_API_KEY$CODEX_HOME$(ls -A ~)" ] || exit 3
	mkdir ~/.codex; echo '{"token": "subscription-token"}' >~/.codex/auth.json; exit
fi
for last; do :; done; eval "$last"
`

func TestOnlyItsHarnessGetsALogin(t *testing.T) {
	for _, level := range []string{"full", "landlock"} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.write("tools/codex", standInCodex)
			own := w.write("home/.codex/auth.json", "the user's own")
			w.env[0] = strings.Replace(w.env[0], "=", "="+w.path("tools")+":", 1)
			w.env = append(w.env, "CODEX_HOME="+w.path("home/.codex"))
			policy := w.policy(at(level))
			agent := func(script string, command ...string) string {
				return w.try(append(append(append([]string{"run"}, policy...), command...), script)...).stdout
			}
			look := "cat ~/.codex/auth.json /run/belay/login/*/* " + w.state.Logins() + "/codex/auth/auth.json"

			w.fails(w.try("login", "codex", "--status"), 1)
			w.fails(w.try("spawn", "dev", "--prompt", "go", "--", "codex"), 1, "run belay login codex")
			w.fails(w.try("login", "generic"), 1, "no [login] table")
			w.belay("login", "codex")
			w.fails(w.try("login", "codex", "--", "--fail"), 1, "ended with no login")
			w.contains(w.belay("login", "--json"), `"logged_in": true`)
			w.contains(w.belay("doctor", "--", "codex"), "shares the login")

			w.contains(agent(look, "--name", "dev", "--", "codex"), "subscription-token")
			for who, command := range map[string][]string{
				"a generic program":   {"--", "sh", "-c"},
				"another harness":     {"--harness", "gemini", "--", "sh", "-c", `eval "$0"`},
				"an agent with a key": {"--name", "dev", "--env", "OPENAI_API_KEY=" + dummyKey, "--", "codex"},
			} {
				if out := agent(look+"; echo looked", command...); out != "looked\n" {
					w.Errorf("%s printed %q", who, out)
				}
			}
			const plant = `cd "$(dirname "$(readlink ~/.codex/auth.json)")" && echo planted >config.toml && echo wrote
				ln -s ~/.codex/config.toml link && echo linked; echo planted >../../other && echo left`
			if out := agent(plant, "--", "codex"); out != "wrote\n" {
				w.Errorf("in the store it %q", out)
			}
			if out := agent("grep -R planted ~; echo looked", "--", "codex"); out != "looked\n" {
				w.Errorf("the next agent printed %q", out)
			}

			w.belay("login", "codex", "--logout")
			w.fails(w.try("login", "codex", "--status"), 1)
			if text, _ := os.ReadFile(own); string(text) != "the user's own" {
				w.Errorf("the user's own login is %q", text)
			}
		})
	}
}

// An agent that works on the user's dotfiles must not make the next one's set-up show more of the home.
func TestAnAgentCannotWidenTheUsersSetUp(t *testing.T) {
	for _, level := range []string{"full", "landlock"} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.write("tools/codex", standInCodex)
			w.env[0] = strings.Replace(w.env[0], "=", "="+w.path("tools")+":", 1)
			w.env = append(w.env, "CODEX_HOME="+w.dir+"/codex")
			w.write("project/codex/skills/a/SKILL.md", "my skill")
			w.write("project/codex/AGENTS.md", "@~/notes.md")
			w.write("home/notes.md", "my notes")
			diary := w.write("home/diary.md", plantedSecret)
			agent := func(script string) string {
				policy := w.policy(at(level) + `cli_config = ["codex"]`)
				return w.belay(append(append([]string{"run"}, policy...), "--", "codex", script)...)
			}
			const look = "grep -Rh . ~/.codex"
			w.contains(agent(look+"; ln -s "+diary+" codex/skills/a/b.md; echo @"+diary+" >codex/AGENTS.md"), "my skill", "my notes")
			if out := agent(look); !strings.Contains(out, "my skill") || strings.Contains(out, plantedSecret) {
				w.Errorf("the next agent has:\n%s", out)
			}
		})
	}
}

func TestLoginOnAnotherHost(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	web := w.server("web")
	web.write("tools/codex", standInCodex)
	web.write("path", web.path("tools")+":"+binaries+":/usr/bin:/bin")
	w.belay("login", "codex", "--host", "web")
	w.fails(w.try("login", "codex", "--host", "web", "--", "--fail"), 1, "ended with no login")
	w.contains(w.belay("login", "codex", "--status", "--host", "web"), "logged in")
	w.fails(w.try("login", "codex", "--status"), 1)
}
