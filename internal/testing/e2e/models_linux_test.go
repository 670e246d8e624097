package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func TestRealCodexSearchesTheWeb(t *testing.T) {
	t.Parallel()
	withCLI(t, codex, "search", func(w *world) {
		const variable = "OPENAI_BASE_URL="
		at := slices.IndexFunc(w.env, func(entry string) bool { return strings.HasPrefix(entry, variable) })
		mock, err := url.Parse(strings.TrimSuffix(strings.TrimPrefix(w.env[at], variable), "/v1"))
		w.must(err)
		var modelSawResult atomic.Bool
		api := w.site(func(rw http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if r.URL.Path == "/v1/alpha/search" && r.Header.Get("Authorization") == "Bearer "+dummyKey {
				fmt.Fprint(rw, `{"output":"Found on the web"}`)
				return
			}
			if strings.Contains(string(body), "Found on the web") {
				modelSawResult.Store(true)
			}
			r.Body = io.NopCloser(strings.NewReader(string(body)))
			httputil.NewSingleHostReverseProxy(mock).ServeHTTP(rw, r)
		})
		w.env[at] = variable + "http://" + api.address + "/v1"

		// The mock's script ends at a closing bracket, so the one in the tool's code is escaped.
		const prompt = `[tool exec "text(await tools.web__run({search_query: [{q: 'ropes'}\u005d}))"]`
		w.belay("run", "--name", "dev", "--", "codex", "--search", "exec", "--skip-git-repo-check", prompt)
		if !modelSawResult.Load() {
			w.Errorf("the model got no search result; the API was asked %q", api.asked)
		}
		w.checkTokens()
	})
}

func TestRealPiWithAKeyAndASubscriptionToken(t *testing.T) {
	t.Parallel()
	const token = "sk-ant-oat-dummy"
	c := pi
	c.env = append([]string{"ANTHROPIC_OAUTH_TOKEN=" + token}, anthropicEnv...)
	withCLI(t, c, "token", func(w *world) {
		w.contains(w.belay("run", "--", "pi", "-p", "Hello"), "Mock reply")
		for _, call := range w.modelCalls() {
			if call.Key != "Bearer "+token {
				w.Errorf("%s came with the key %q", call.Route, call.Key)
			}
		}
	})
}
