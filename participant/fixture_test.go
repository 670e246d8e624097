package participant_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/hub/hubserver"
	"github.com/belay/belay/internal/testing/fakes/fakehub"
	"github.com/belay/belay/internal/testing/testenv"
	"github.com/belay/belay/participant"
)

const (
	childEnv  = "BELAY_TEST_PARTICIPANT_DIR"
	someToken = "Aa1-0123456789012345678901234567890123456_z"
)

// TestMain doubles as a participant in a process of its own.
func TestMain(m *testing.M) {
	dir := os.Getenv(childEnv)
	if dir == "" {
		os.Exit(m.Run())
	}
	id, err := participant.LoadIdentity(filepath.Join(dir, "home"))
	var s *participant.Session
	if err == nil {
		s, err = participant.Begin(context.Background(), id, optionsIn(dir))
	}
	if err == nil {
		err = s.Heartbeat(context.Background())
	}
	fmt.Print(err)
}

func optionsIn(dir string) participant.Options {
	return participant.Options{Record: filepath.Join(dir, "session.json"), Cursor: filepath.Join(dir, "cursor.json")}
}

type hookFunc = func(r *http.Request, after bool)

// A fixture is one agent on one server.
type fixture struct {
	*testing.T
	participant.Options
	dir, home string
	id        participant.Identity

	standin *fakehub.Server // nil on other servers
	hook    func(hookFunc)
	setDown func(bool)
	// sessions gives "open", or the end reason, for each session.
	sessions func() []string
}

func newFixture(t *testing.T) *fixture {
	dir := t.TempDir()
	return &fixture{T: t, Options: optionsIn(dir), dir: dir, home: filepath.Join(dir, "home")}
}

func onStandin(t *testing.T, o fakehub.Options) *fixture {
	f, s := newFixture(t), fakehub.Start(t, o)
	s.Identity(t, f.home)
	f.standin, f.hook, f.setDown = s, s.Hook, s.SetDown
	f.sessions = func() (list []string) {
		for _, x := range s.Sessions() {
			list = append(list, describe(x.Open, x.EndReason))
		}
		return list
	}
	return f.load()
}

func onHub(t *testing.T) *fixture {
	f := newFixture(t)
	h, err := hubserver.Open(filepath.Join(f.dir, "hub.db"))
	f.check(err)
	t.Cleanup(func() { f.check(h.Close()) })
	f.check(h.Enrol(t.Context(), f.home, "dev-1", "unix:../hub.sock"))

	var hook atomic.Value
	f.hook = func(fn hookFunc) { hook.Store(fn) }
	f.hook(nil)
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fn, _ := hook.Load().(hookFunc)
		if fn == nil {
			h.ServeHTTP(w, r)
			return
		}
		fn(r, false)
		held := httptest.NewRecorder()
		h.ServeHTTP(held, r)
		fn(r, true)
		w.WriteHeader(held.Code)
		_, _ = held.Body.WriteTo(w)
	})
	stop := func() {}
	f.setDown = func(down bool) {
		if stop(); down {
			return
		}
		l, err := unixsock.Listen(filepath.Join(f.dir, "hub.sock"))
		f.check(err)
		server := &http.Server{Handler: handler}
		go func() { _ = server.Serve(l) }()
		stop = func() { _, _ = l.Close(), server.Close() }
	}
	f.setDown(false)
	t.Cleanup(func() { stop() })
	f.sessions = func() (list []string) {
		sessions, err := h.Sessions(t.Context())
		f.check(err)
		for _, x := range sessions {
			list = append(list, describe(x.Live, x.EndReason))
		}
		return list
	}
	return f.load()
}

// onMock is for answers that no honest server gives.
func onMock(t *testing.T, handler http.HandlerFunc) *fixture {
	f, s := newFixture(t), httptest.NewServer(handler)
	t.Cleanup(s.Close)
	f.writeHome(configFor(s.URL), someToken)
	return f.load()
}

func onRealServers(t *testing.T, test func(*fixture)) {
	for _, revision := range []fakehub.Revision{fakehub.A, fakehub.B} {
		t.Run(string(revision), func(t *testing.T) { test(onStandin(t, fakehub.Options{Revision: revision})) })
	}
}

func onAllServers(t *testing.T, test func(*fixture)) {
	onRealServers(t, test)
	t.Run("hub", func(t *testing.T) { test(onHub(t)) })
}

func describe(open bool, endReason string) string {
	if open {
		return "open"
	}
	return endReason
}

func configFor(url string) string {
	return fmt.Sprintf(`{"serverUrl": %q, "agentId": "agt_1", "installationId": "inst-1"}`, url)
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// writeHome leaves out a file that would be empty.
func (f *fixture) writeHome(config, credential string) {
	f.check(os.MkdirAll(f.home, 0o700))
	for name, content := range map[string]string{"config.json": config, "credential": credential} {
		if content != "" {
			f.check(os.WriteFile(filepath.Join(f.home, name), []byte(content), 0o600))
		}
	}
}

func (f *fixture) load() *fixture {
	var err error
	f.id, err = participant.LoadIdentity(f.home)
	f.check(err)
	return f
}

func (f *fixture) begin() *participant.Session {
	f.Helper()
	s, err := participant.Begin(f.Context(), f.id, f.Options)
	f.check(err)
	return s
}

func (f *fixture) beginFails(want participant.Signal) error {
	f.Helper()
	_, err := participant.Begin(f.Context(), f.id, f.Options)
	if err == nil || participant.SignalOf(err) != want {
		f.Fatalf("Begin: error %v with signal %q, want a failure with %q", err, participant.SignalOf(err), want)
	}
	return err
}

func (f *fixture) finish() participant.Outcome {
	return participant.Finish(f.Context(), f.Record, participant.Shutdown)
}

func (f *fixture) child(env ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(f.Context(), testenv.Patience)
	f.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, os.Args[0])
	cmd.Env = append(env, childEnv+"="+f.dir, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// at runs do at one step of the requests whose path ends in suffix.
func (f *fixture) at(suffix string, when bool, do func()) {
	f.hook(func(r *http.Request, after bool) {
		if after == when && strings.HasSuffix(r.URL.Path, suffix) {
			do()
		}
	})
}

const before, after = false, true

func dropConnection() { panic(http.ErrAbortHandler) }

// age makes the record look as it will after d.
func (f *fixture) age(d time.Duration) {
	then := f.noted().Add(-d)
	f.check(os.Chtimes(f.Record, then, then))
}

func (f *fixture) noted() time.Time {
	f.Helper()
	info, err := os.Stat(f.Record)
	f.check(err)
	return info.ModTime()
}

func (f *fixture) wantRecord(want bool) {
	f.Helper()
	if _, err := os.Stat(f.Record); errors.Is(err, fs.ErrNotExist) == want {
		f.Fatalf("record exists: %v, want %v", !want, want)
	}
}

// wantOutcome also checks that the record and Err are there just when it is pending.
func (f *fixture) wantOutcome(out participant.Outcome, state participant.State, signal participant.Signal) {
	f.Helper()
	pending := state == participant.Pending
	if out.State != state || out.Signal != signal || (out.Err != nil) != pending {
		f.Fatalf("outcome %+v, want state %q and signal %q", out, state, signal)
	}
	f.wantRecord(pending)
}

func (f *fixture) wantSessions(want string) {
	f.Helper()
	if got := strings.Join(f.sessions(), " "); got != want {
		f.Fatalf("sessions %q, want %q", got, want)
	}
}
