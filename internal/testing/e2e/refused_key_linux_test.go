package e2e

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/belay/belay/internal/testing/testenv"
)

func TestARefusedKeyIsNamedAsTheCause(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl")
	w := newWorld(t)
	api := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		rw.WriteHeader(http.StatusUnauthorized)
	}))
	defer api.Close()
	w.env = append(w.env, "ANTHROPIC_API_KEY=dummy-key-0123", "ANTHROPIC_BASE_URL="+api.URL)
	const call = `curl -s -d '{}' -H "x-api-key: $ANTHROPIC_API_KEY" $ANTHROPIC_BASE_URL/v1/messages; `
	run := func(then string) result {
		return w.try("run", "--env", "ANTHROPIC_API_KEY", "--", "sh", "-c", call+then)
	}
	w.fails(run("exit 3"), 3, "bad_key")
	w.fails(run("exit 0"), 0)

	// Between two tries, an agent CLI's screen shows no error.
	retrying := call + `printf '\033]7501;state=working\007retrying'; cat`
	w.spawn("retrying", w.on("builtin"), []string{"--env", "ANTHROPIC_API_KEY", "--", "sh", "-c", retrying})
	w.waitText("retrying", "retrying")
	w.waitFor("retrying", "working")
	w.belay("stop", "retrying")
	w.checkOutcome("retrying", "failed", "bad_key")
}
