package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/daemon/notify"
)

func TestNotifications(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var mu sync.Mutex
	var posted string
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		posted += string(body)
	}))
	defer hook.Close()
	var want []string
	told := func(more ...string) {
		t.Helper()
		want = append(want, more...)
		var got []string
		w.eventually(strings.Join(want, ", "), func() bool {
			mu.Lock()
			defer mu.Unlock()
			lines, _ := os.ReadFile(w.home + "/alerts")
			got = nil
			for line := range strings.Lines(posted) {
				a := decode[notify.Alert](w, line)
				got = append(got, strings.TrimSpace(a.Agent+" "+string(a.Event)))
			}
			return len(got) >= len(want) && string(lines) == posted
		})
		if !slices.Equal(got, want) {
			t.Fatalf("told of %q, want %q", got, want)
		}
	}
	w.fails(w.try("notify", "test"), 1, "off")
	w.try("spawn", "earlier", "--substrate", "builtin", "--", "false")
	w.waitFor("earlier", "ended")
	w.belay("notify", "set", "--webhook", hook.URL+"/hush", "--", "sh", "-c", "cat >> alerts")
	w.belay("notify", "test")
	told("test")
	if shown := w.belay("notify"); strings.Contains(shown, "hush") || !strings.Contains(shown, "crash_loop") {
		t.Errorf("the settings show as:\n%s", shown)
	}

	w.spawn("a", w.on("builtin"), w.known(""), []string{"--no-wait"}, w.fake("-box", "-dialog", "0s"))
	told("a blocked")
	w.eventually("the note of it", func() bool {
		_, err := os.Stat(w.state.Agent("a").Run(1).Alerted())
		return err == nil
	})
	w.killSupervisor() // the next one repeats nothing
	w.spawn("b", w.on("builtin"), w.fake())
	w.belay("restart", "b", "--grace", "0") // which is no stop
	agent := w.status("b").PID
	w.signal(agent, syscall.SIGSTOP)
	told("b stalled")
	w.signal(agent, syscall.SIGKILL)
	told("b stopped")

	w.belay("notify", "set", "--on", "stopped", "--", "false")
	w.belay("stop", "a", "--grace", "0")
	w.eventually("the failure", func() bool { return strings.Contains(w.belay("notify"), "exit status 1") })
	w.belay("notify", "off")
	told()
}
