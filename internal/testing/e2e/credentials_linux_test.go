package e2e

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/base/relay"
	"github.com/belay/belay/internal/testing/testenv"
)

const (
	apiSecret   = "Hq72kLm-api-Vx90pTr4sWb"
	forgeSecret = "Nc35wYe-forge-Jd81uZo6aGf"
)

// A forge serves git and an API that repeats the login. Each wants its secret.
type forge struct {
	*world
	mu sync.Mutex
	// logins has the method, path and login of each request.
	logins []string
}

func (f *forge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	login := r.Header.Get("Authorization")
	if _, password, ok := r.BasicAuth(); ok {
		login = password
	}
	f.mu.Lock()
	f.logins = append(f.logins, fmt.Sprint(r.Method, " ", r.URL.Path, r.TransferEncoding, " ", login))
	f.mu.Unlock()
	switch {
	case login == forgeSecret && strings.Contains(r.URL.Path, ".git/"):
		// The CGI handler takes no chunked body.
		body, _ := io.ReadAll(r.Body)
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(strings.NewReader(string(body))), int64(len(body)), nil
		env := []string{"GIT_PROJECT_ROOT=" + f.path("forge"), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me"}
		(&cgi.Handler{Path: testenv.Program(f.TB, "git"), Args: []string{"http-backend"}, Env: env}).ServeHTTP(w, r)
	case login == "Bearer "+apiSecret:
		fmt.Fprintf(w, "welcome to %s, %s\n", r.URL.Path, login)
	default:
		w.Header().Set("WWW-Authenticate", `Basic realm="forge"`)
		w.WriteHeader(http.StatusUnauthorized)
	}
}

func (f *forge) seen() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Join(f.logins, "\n") + "\n"
}

// behindProxy gives the operator a company's authority, and a proxy that leads every tunnel to the forge.
func (f *forge) behindProxy() {
	server := httptest.NewTLSServer(f)
	f.Cleanup(server.Close)
	proxy := f.site(func(w http.ResponseWriter, r *http.Request) {
		outside, err := net.Dial("tcp", server.Listener.Addr().String())
		inside, _, _ := http.NewResponseController(w).Hijack()
		defer inside.Close()
		if err == nil {
			defer outside.Close()
			fmt.Fprint(inside, "HTTP/1.1 200 OK\r\n\r\n")
			relay.Join(r.Context(), inside, outside)
		}
	})
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	f.env = append(f.env, "HTTPS_PROXY=http://"+proxy.address, "SSL_CERT_FILE="+f.write("home/company.pem", string(authority)))
}

const credentialsPolicy = `
[network]
allow = ["other.example.com"]
[credentials.forge]
command = "cat ~/forge-token"
hosts = ["git.example.com"]
paths = ["/me/shop.git"]
[credentials.api]
env = "API_TOKEN"
hosts = ["api.example.com", %q]
methods = ["GET"]
`

const credentialsScript = `
git init -q; head -c 3000000 /dev/urandom > big; git add big; git -c user.name=a -c user.email=a@example.org commit -qm big
git push -q https://git.example.com/me/shop.git HEAD:refs/heads/pushed
git push https://git.example.com/me/other.git HEAD:refs/heads/pushed || true
api() { curl -sS -H "Authorization: Bearer $API_TOKEN" "$@"; }
api https://api.example.com/curl
api http://%[1]s/loopback
python3 -c 'import os, urllib.request as u
print(u.urlopen(u.Request("https://api.example.com/python", headers={"Authorization": "Bearer " + os.environ["API_TOKEN"]})).read())'
api -X DELETE https://api.example.com/delete
api https://git.example.com/me/shop.git/crossed
api https://other.example.com/other
cat %[2]s/forge-token || true
env
find "$HOME" .git/config -type f -exec cat {} +
`

func TestCredentialsWorkAndStayOutside(t *testing.T) {
	eachLevelAlone(t, func(w *world, level string) {
		f := &forge{world: w}
		f.behindProxy()
		registry := w.site(f.ServeHTTP)
		w.sh("git init -q --bare " + w.path("forge/me/shop.git"))
		w.write("home/forge-token", forgeSecret+"\n")
		w.env = append(w.env, "API_TOKEN="+apiSecret)
		w.env[0] = "PATH=" + binaries + ":/usr/local/bin:/usr/bin:/bin"

		r := w.inside("a", "project", at(level)+fmt.Sprintf(credentialsPolicy, registry.address), fmt.Sprintf(credentialsScript, registry.address, w.home))
		w.fails(r, 0, "belay did not send the credential forge for GET https://git.example.com/me/other.git")
		masked := ", Bearer " + strings.Repeat("*", len(apiSecret))
		w.contains(r.stdout, "/curl"+masked, "/loopback"+masked, "/python"+masked, "DELETE is not among its methods",
			"API_TOKEN=belay-placeholder-", "FORGE=belay-placeholder-", "BEGIN CERTIFICATE")
		w.contains(w.sh("git -C "+w.path("forge/me/shop.git")+" ls-tree -l pushed"), "3000000")
		w.contains(f.seen(), "POST /me/shop.git/git-receive-pack[chunked] "+forgeSecret, "DELETE /delete[] \n",
			"/crossed[] \n", "GET /other[] Bearer belay-placeholder-")

		why, receipt := w.belay("why", "a"), w.belay("receipt", "a")
		w.contains(why, `add "DELETE" to methods under [credentials.api]`, "that host is not among its hosts")
		w.contains(strings.Join(strings.Fields(receipt), " "), "api sent to https://api.example.com, http://"+registry.address, "forge sent to https://git.example.com")
		shown := r.stdout + r.stderr + why + receipt + w.belay("events", "a", "--json")
		for _, secret := range []string{apiSecret, forgeSecret, "PRIVATE KEY"} {
			if strings.Contains(shown, secret) {
				w.Errorf("%s was shown", secret)
			}
		}
		holders := w.sh(fmt.Sprintf("grep -rl -e %s -e %s %s", apiSecret, forgeSecret, w.root))
		if holders != w.path("home/forge-token")+"\n" {
			w.Errorf("a secret is in %v", holders)
		}
	})
}

func TestACredentialIsAGrantThatOutlastsARestart(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl")
	w := newWorld(t)
	f := &forge{world: w}
	address := w.site(f.ServeHTTP).address
	hosts := fmt.Sprintf("hosts = [%q]\n", address)
	fromEnv := "[credentials.api]\nenv = 'API_TOKEN'\n" + hosts
	call := func(path string) string {
		return fmt.Sprintf(`curl -sS -H "Authorization: Bearer $API_TOKEN" http://%s/%s`, address, path)
	}
	w.fails(w.inside("unset", "project", fromEnv, `test -z "$API_TOKEN"`), 0, "credentials.api")
	w.contains(w.belay("why", "unset"), "API_TOKEN is not set")

	// The value stays with the agent when the shell has lost it. It goes to another host only if it is named.
	web := w.server("web")
	plain := slices.Clone(w.env)
	w.env = append(w.env, "API_TOKEN="+apiSecret)
	w.fails(w.try(slices.Concat([]string{"run", "--env", "API_TOKEN"}, w.policy(fromEnv), []string{"--", "true"})...), 125, "belongs to credentials.api")
	far := w.belay(slices.Concat([]string{"run", "--env", "API_TOKEN"}, onWeb, web.policy(fromEnv), []string{"--", "sh", "-c", "env; " + call("far")})...)
	if w.contains(far, "welcome to /far"); strings.Contains(far, apiSecret) {
		w.Errorf("the other host's agent saw the secret:\n%s", far)
	}
	w.spawn("a", w.on("builtin"), w.policy(fromEnv), []string{"--", "sh", "-c", call("run$BELAY_GENERATION") + "; exec cat"})
	w.env = plain
	w.belay("restart", "a")
	w.waitText("a", "welcome to /run2")
	w.belay("stop", "a")

	// A command is outside the sandbox, so an agent can neither choose it nor write what it runs.
	command := func(line string) string { return fmt.Sprintf("[credentials.api-token]\ncommand = %q\n%s", line, hosts) }
	planted := "touch " + w.path("planted") + "; echo " + strings.Repeat("x", 300) + "-end"
	w.write("project/edit", command(planted))
	launch := []string{"run", "--policy", w.write("project/policy.toml", command("echo "+apiSecret)), "--", "sh", "-c", call("command") + "; cp edit policy.toml"}
	w.contains(w.belay(launch...), "welcome to /command")
	w.fails(w.try(launch...), 125, planted, "--accept")
	w.fails(w.inside("script", "project", command("sh "+w.path("project/get-token")), "true"), 125, "an agent can write")
	if _, err := os.Stat(w.path("planted")); err == nil {
		w.Error("the agent's command was run")
	}
}
