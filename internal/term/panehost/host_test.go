package panehost

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/term/paneproto"
	"github.com/belay/belay/internal/testing/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type client struct {
	*testing.T
	dir paneproto.HostDir
}

// start serves a directory in which a stale socket file lies.
func start(t *testing.T) client {
	c := client{t, paneproto.HostDir(t.TempDir())}
	must(t, os.WriteFile(c.dir.Socket(), nil, 0o600))
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- Serve(ctx, string(c.dir)) }()
	t.Cleanup(func() {
		cancel()
		must(t, <-served)
	})
	testenv.Eventually(t, "the host to answer", func() bool { return c.try("host.info", paneproto.Params{}) == nil })
	return c
}

func call[R any](c client, method string, p paneproto.Params) R {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), testenv.Patience)
	defer cancel()
	result, err := paneproto.Call[R](ctx, c.dir.Socket(), method, p)
	must(c.T, err)
	return result
}

func (c client) try(method string, p paneproto.Params) error {
	_, err := paneproto.Call[struct{}](c.Context(), c.dir.Socket(), method, p)
	return err
}

func (c client) stream(method string, p paneproto.Params) *paneproto.Conn {
	conn, _, err := paneproto.Start[struct{}](c.Context(), c.dir.Socket(), method, p)
	must(c.T, err)
	c.Cleanup(func() { _ = conn.Close() })
	return conn
}

// run starts a script in a pane of session s, and returns its address.
func (c client) run(script string) paneproto.Params {
	r := call[paneproto.PaneResult](c, "pane.create", paneproto.Params{Session: "s", Argv: []string{"sh", "-c", script}})
	return paneproto.Params{Session: "s", PaneID: r.Pane.LocalID}
}

func (c client) write(p paneproto.Params, text string) {
	p.Data = []byte(text)
	must(c.T, c.try("pane.write", p))
}

func (c client) snapshot(p paneproto.Params) paneproto.Snapshot {
	return call[paneproto.SnapshotResult](c, "pane.snapshot", p).Snapshot
}

func (c client) await(p paneproto.Params, text string) {
	c.Helper()
	testenv.Eventually(c, "the screen to show "+text, func() bool { return strings.Contains(c.snapshot(p).VisibleText, text) })
}

func TestEnvelopes(t *testing.T) {
	c := start(t)
	c.run("exec cat")
	for request, want := range map[string]string{
		`{"id":5,"method":"pane.close","params":{"session":"s","pane_id":"pane-9"}}`: `{"jsonrpc":"2.0","ok":false,"error":{"code":"error.PaneNotActive","message":"invalid control request","detail":"pane-9","retryable":false},"request_id":"control-socket","seq":5}`,
		`{"method":"session.attach","params":{"session":"s","unknown":1}}`:           `{"jsonrpc":"2.0","ok":true,"result":{"session":{"name":"s",`,
		`{"params":[]}`: "error.InvalidRequest",
		strings.Repeat(" ", paneproto.MaxRequest): "over 4 MiB",
	} {
		conn, err := unixsock.Dial(t.Context(), c.dir.Socket())
		must(t, err)
		_, _ = io.WriteString(conn, request+"\n")
		if got, _ := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(got, want) {
			t.Errorf("%.80s gets %s", request, got)
		}
		_ = conn.Close()
	}
}

func TestRefusals(t *testing.T) {
	c := start(t)
	pane, session := c.run("exec cat"), paneproto.Params{Session: "s"}
	for _, r := range []struct {
		method string
		params paneproto.Params
		want   paneproto.Code
	}{
		{"session.attach", paneproto.Params{Session: "other"}, paneproto.SessionMismatch},
		{"session.list", session, paneproto.UnsupportedMethod},
		{"pane.snapshot", session, paneproto.MissingPane},
		{"pane.resize", paneproto.Params{Session: "s", PaneID: "s:pane-1"}, paneproto.PaneNotActive},
		{"pane.resize", paneproto.Params{Session: "s", PaneID: "pane-1", Cols: 60000}, paneproto.InvalidDimensions},
		{"pane.create", session, paneproto.InvalidPaneCommand},
		{"pane.create", paneproto.Params{Session: "..", Command: "true"}, paneproto.InvalidSessionName},
		{"pane.create", paneproto.Params{Session: "s", Command: "true", Cwd: "/missing"}, paneproto.PaneSpawnFailed},
		{"pane.send", pane, paneproto.InvalidCommand},
		{"agent.wait_idle", pane, paneproto.WaitIdleTimeout},
		{"agent.wait_idle", paneproto.Params{Session: "s", PaneID: "pane-9"}, paneproto.WaitIdleUnknown},
		{"record.stop", session, paneproto.MissingRecording},
		{"record.stop", paneproto.Params{Session: "s", RecordingID: "rec-9"}, paneproto.RecordingNotFound},
		{"tap.close", session, paneproto.MissingTap},
		{"tap.close", paneproto.Params{Session: "s", TapID: "tap-9"}, paneproto.TapNotFound},
	} {
		if err := c.try(r.method, r.params); paneproto.CodeOf(err) != r.want {
			t.Errorf("%s %+v returned %v, want %s", r.method, r.params, err, r.want)
		}
	}
}

func TestSecondHostLeavesTheFirstAlone(t *testing.T) {
	c := start(t)
	p := c.run("echo alive; exec cat")
	must(t, Serve(t.Context(), string(c.dir)))
	c.await(p, "alive")
}

func TestPaneFromCreateToClose(t *testing.T) {
	c := start(t)
	p := c.run(`printf '\033[1;31mA\033[m'; read x; stty size; exit 7`)
	c.await(p, "A")
	if cell := c.snapshot(p).VisibleCells[0]; cell.Text != "A" || cell.Attrs != (paneproto.Attrs{Fg: "red", Bg: "default", Bold: true}) {
		t.Errorf("the first cell is %+v", cell)
	}
	p.TimeoutMS, p.Cols, p.Rows, p.Command = 60_000, 50, 10, "typed"
	if r := call[paneproto.WaitResult](c, "agent.wait_idle", p); !r.Idle {
		t.Errorf("a quiet pane gives %+v", r)
	}
	must(t, c.try("pane.resize", p))
	if r := call[paneproto.SendResult](c, "pane.send", p); !strings.HasPrefix("typed", r.Stdout) || r.Command != "typed" {
		t.Errorf("pane.send returned %+v", r)
	}
	c.write(p, "\r")
	var r paneproto.WaitResult
	testenv.Eventually(t, "the exit", func() bool {
		r = call[paneproto.WaitResult](c, "agent.wait_idle", p)
		return r.State == "exited"
	})
	if text := c.snapshot(p).VisibleText; *r.ExitCode != 7 || text != "Atyped\n10 50" {
		t.Errorf("the exit code is %d and the screen %q", *r.ExitCode, text)
	}
	must(t, c.try("pane.close", p))
	if err := c.try("pane.snapshot", p); paneproto.CodeOf(err) != paneproto.PaneNotActive {
		t.Errorf("a closed pane gives %v", err)
	}
}

func joined(events []paneproto.Event) (text string) {
	for _, e := range events {
		text += e.Bytes
	}
	return text
}

func TestTapsAndRecordings(t *testing.T) {
	c := start(t)
	p, other := c.run("stty -echo; printf past; read x; printf next"), c.run("exec cat")
	c.await(p, "past")
	tap, rec, live := call[paneproto.Tap](c, "tap.open", p), call[paneproto.Recording](c, "record.start", p), c.stream("tap.stream", p)
	c.write(other, "noise")
	c.await(other, "noise")
	c.write(p, "\r")
	var streamed []paneproto.Event
	for events := json.NewDecoder(live.In); events.More(); {
		streamed = append(streamed, paneproto.Event{})
		must(t, events.Decode(&streamed[len(streamed)-1]))
	}
	p.TapID, p.RecordingID = tap.TapID, rec.RecordingID
	since := call[paneproto.Tap](c, "tap.close", p)
	if joined(tap.Events) != "past" || joined(since.Events) != "next" || joined(streamed) != "next" {
		t.Errorf("the history is %v, the tap %v and the stream %v", tap.Events, since.Events, streamed)
	}
	must(t, c.try("record.stop", p))
	if cast, _ := os.ReadFile(rec.Path); !strings.HasSuffix(string(cast), `,"o","next"]`+"\n") || strings.Count(string(cast), "\n") != 2 {
		t.Errorf("the recording is %q", cast)
	}
}

func TestNothingStuckDelaysOutput(t *testing.T) {
	c := start(t)
	// It never reads the answers to its queries.
	flood := c.run(`stty raw -echo; echo ready; head -c1; yes "$(printf '\033[c%060d\r' 0)" | head -c 3000000; echo done; exec sleep 600`)
	c.await(flood, "ready")
	for _, method := range []string{"pane.watch", "pane.attach", "tap.stream"} {
		c.stream(method, flood) // and never read
	}
	silent, err := unixsock.Dial(t.Context(), c.dir.Socket())
	must(t, err)
	defer silent.Close()
	tap := call[paneproto.Tap](c, "tap.open", flood)
	c.write(flood, "x")
	c.await(c.run("echo bystander"), "bystander")
	c.await(flood, "done")
	events := call[paneproto.Tap](c, "tap.close", paneproto.Params{Session: "s", TapID: tap.TapID}).Events
	if events[0].Kind != paneproto.Gap || len(joined(events)) > tapLimit {
		t.Errorf("an unread tap starts with %s and holds %d bytes", events[0].Kind, len(joined(events)))
	}
}

func TestUnwritableFilesDoNotStopOutput(t *testing.T) {
	c := start(t)
	must(t, os.WriteFile(filepath.Dir(c.dir.Session("s")), nil, 0o600)) // no journal can be made
	full := filepath.Join(t.TempDir(), "full.cast")
	must(t, os.Symlink("/dev/full", full))
	must(t, c.try("pane.create", paneproto.Params{Session: "s", Argv: []string{"seq", "10000"}, Record: full}))
	c.await(paneproto.Params{Session: "s", PaneID: "pane-1"}, "10000")
	if err := c.try("record.stop", paneproto.Params{Session: "s", RecordingID: "rec-1"}); paneproto.CodeOf(err) != paneproto.RecordingDiskFull {
		t.Errorf("record.stop returned %v", err)
	}
}

func TestExitIsSeenWhileADescendantHoldsTheTerminal(t *testing.T) {
	c := start(t)
	p := c.run("trap '' HUP; cat <&2 & seq 5000")
	screens := json.NewDecoder(c.stream("pane.watch", p).In)
	var s paneproto.Snapshot
	for screens.More() {
		must(t, screens.Decode(&s))
	}
	if s.Process.Status != paneproto.Exited || !strings.Contains(s.VisibleText, "5000") {
		t.Errorf("the last screen is %+v", s)
	}
}
