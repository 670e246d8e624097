package herdr_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/adapters/herdr"
	"github.com/belay/belay/internal/base/proc"
	testherdr "github.com/belay/belay/internal/testing/fakes/herdr"
	"github.com/belay/belay/internal/testing/testenv"
)

func (f fixture) tabs() (labels []string) {
	for _, p := range f.server.Panes() {
		labels = append(labels, p.Tab)
	}
	return labels
}

func (f fixture) blank(p adapters.Pane) bool {
	return strings.TrimSpace(f.server.Screen(p.Locator)) == ""
}

func TestAMovedPaneIsFoundAfterAHandoff(t *testing.T) {
	f := start(t)
	mine := f.server.NewWorkspace("mine")
	p, bystander := f.open("a", "exec cat"), f.open("b", "exec cat")
	text, _ := f.watch(p, nil)
	f.server.Move(p.Locator, mine, "moved")
	must(t, f.Send(t.Context(), p, []byte("one")))
	f.awaitText(p, "one")

	f.server.Handoff()
	second := herdr.New(herdr.Config{Socket: f.server.Socket})
	must(t, second.Send(t.Context(), p, []byte(" two")))
	testenv.Eventually(t, "Watch to go on", func() bool { return strings.Contains(fmt.Sprint(text.Load()), "two") })
	must(t, f.Report(t.Context(), p, "dev-1", "working"))
	must(t, f.Close(t.Context(), p))
	if tabs := f.tabs(); len(tabs) != 2 || tabs[1] != "dev-1" || !f.blank(bystander) {
		t.Errorf("the tabs are %q, want the user's shell and an untouched bystander", tabs)
	}
}

func TestTheSidebarComesBackAfterAHandoff(t *testing.T) {
	f := start(t)
	p := f.open("a", "exec cat")
	f.watch(p, make(chan struct{}))
	must(t, f.Report(t.Context(), p, "dev-1", "working"))
	must(t, f.Report(t.Context(), p, "dev-1", "stalled"))
	f.server.Handoff()
	testenv.Eventually(t, "the last report", func() bool {
		shown := f.server.Panes()[0]
		return shown.Agent == "dev-1" && shown.State == "stalled"
	})
}

func TestRestoredShellsAreMarkedAtTheNextOpen(t *testing.T) {
	f := start(t)
	old := f.open("old", "exec cat")
	f.server.Restart()
	testenv.Eventually(t, "the shell's prompt", func() bool { return !f.blank(old) })
	f.open("new", "exec cat")
	f.Adapter = herdr.New(herdr.Config{Socket: f.server.Socket}) // which must tell the two apart
	f.open("newer", "exec cat")
	if got, want := f.tabs(), []string{"dev-1 (ended)", "dev-1", "dev-1"}; !slices.Equal(got, want) {
		t.Errorf("the tabs are %q, want %q", got, want)
	}
}

func TestCallsWaitForTheNextServer(t *testing.T) {
	f := on(t, testherdr.StartStandIn)
	p := f.open("a", "exec cat")
	f.server.StandIn.HandoffWith(func() {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if _, err := f.Read(ctx, p); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Read returned %v, want it to wait for the next server", err)
		}
	})

	// The old server refuses what reaches it between the check of the pane and the call.
	f.server.StandIn.Refuse("pane.send_text", "server_unavailable")
	must(t, f.Send(t.Context(), p, []byte("once")))
	// Any other failure may have followed the typing.
	f.server.StandIn.Refuse("pane.send_text", "internal_error")
	if err := f.Send(t.Context(), p, []byte("again")); err == nil || errors.Is(err, adapters.ErrGone) {
		t.Errorf("Send returned %v, want the failure", err)
	}
	must(t, f.Send(t.Context(), p, []byte("!")))
	f.awaitText(p, "!")
	if got := f.server.Screen(p.Locator); got != "once!\n" {
		t.Errorf("the pane got %q", got)
	}
}

func TestAPaneThatLosesItsIDJustBeforeACallIsLookedForAgain(t *testing.T) {
	f := on(t, testherdr.StartStandIn)
	p := f.open("a", "echo ready; exec cat")
	f.awaitText(p, "ready")
	f.server.StandIn.Refuse("pane.read", "pane_not_found")
	if _, err := f.Read(t.Context(), p); err != nil {
		t.Errorf("Read of a live pane returned %v", err)
	}
}

func TestADeadServerIsNotTakenForAHandoff(t *testing.T) {
	f := start(t)
	p := f.open("a", "trap '' HUP; echo ready; exec sleep 600")
	process, err := proc.Find(p.PID)
	must(t, err)
	defer func() { must(t, process.Kill(t.Context())) }()
	f.awaitText(p, "ready")
	f.server.Kill()
	if _, err := f.Read(t.Context(), p); !errors.Is(err, adapters.ErrGone) || !process.Alive() {
		t.Errorf("Read returned %v, want ErrGone while the process lives", err)
	}
}

func TestInputArrivesOnceAcrossHandoffs(t *testing.T) {
	f := start(t)
	log := t.TempDir() + "/input"
	p := f.open("a", "stty raw -echo; echo ready; exec cat >"+log)
	f.awaitText(p, "ready")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var sent []string
	var failed []error
	done := make(chan struct{})
	go func() {
		defer close(done)
		for i := 0; ctx.Err() == nil; i++ {
			word := fmt.Sprintf("<%d>", i)
			if err := f.Send(t.Context(), p, []byte(word)); err != nil {
				failed = append(failed, err)
			} else {
				sent = append(sent, word)
			}
		}
	}()
	for range 3 {
		f.server.Handoff()
		f.server.Panes()
	}
	stop()
	<-done
	must(t, f.Send(t.Context(), p, []byte("end")))
	var got []byte
	testenv.Eventually(t, "the input", func() bool {
		got, _ = os.ReadFile(log)
		return strings.HasSuffix(string(got), "end")
	})
	for _, word := range sent {
		if n := strings.Count(string(got), word); n != 1 {
			t.Errorf("%s was sent, and arrived %d times", word, n)
		}
	}
	for _, err := range failed {
		if t.Log(err); errors.Is(err, adapters.ErrGone) {
			t.Error("a live pane passed for gone")
		}
	}
}
