package adaptertest

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/proc"
)

func unclaimed(f *fixture) {
	if f.info.Substrate == "" {
		f.Error("Probe names no substrate")
	}
	p := f.open()
	if f.info.Capabilities.Send == "" {
		f.wantErr("Send", f.Send(f.ctx, p.Pane, []byte("x")), adapters.ErrUnsupported)
	}
	if !f.hasScreen() {
		_, err := f.Read(f.ctx, p.Pane)
		f.wantErr("Read", err, adapters.ErrUnsupported)
		f.wantErr("Watch", f.watch(p.Pane, nil).wait(), adapters.ErrUnsupported)
	}
}

func argv(f *fixture) {
	for _, args := range [][]string{
		nil,
		{"-x", "--", "two words", "", "a;", ";", `a\;`, "#{x}", "$HOME", "~", `'"`, "{", "}", "a\nb", "日本", "end;"},
	} {
		id := newID()
		p := f.openSpec(adapters.Spec{ID: id, Title: "-a.b:c #{x} 日本;", Argv: args})
		r := p.report()
		if !slices.Equal(r.Argv, p.argv) {
			f.Errorf("the pane runs %q, want %q", r.Argv, p.argv)
		}
		if p.ID != id || p.Locator == "" || p.PID != r.PID {
			f.Errorf("Open returned %+v, want ID %s, a locator and PID %d", p.Pane, id, r.PID)
		}
	}
}

func size(f *fixture) {
	f.needScreen()
	if f.info.Substrate == "herdr" {
		f.Skip("herdr has no call that sets a size")
	}
	f.open().awaitSize(adapters.Cols, adapters.Rows)
}

// missingProgram accepts a refusal, or a pane that ends at once.
func missingProgram(f *fixture) {
	id := newID()
	p, err := f.Open(f.ctx, adapters.Spec{ID: id, Argv: []string{filepath.Join(f.TempDir(), "missing"), "x"}})
	if err == nil {
		f.wantErr("Watch", f.watch(p, nil).wait(), adapters.ErrGone)
	}
	f.must(f.Close(f.ctx, adapters.Pane{ID: id}))
}

func send(f *fixture) {
	if f.info.Capabilities.Send == "" {
		f.Skip("SEND is not claimed")
	}
	p := f.open()
	inputs := []string{
		"a;", ";", `a\;`, "Enter", "--help", "#{pane_id} $(id) <CR>", "", "日本語 é 🧗", "a\rb\nc\r\n",
		"\x03\x04\t\x7f\x1b[201~", strings.Repeat("0123456789 日本語", 1024),
	}
	for _, in := range inputs {
		f.must(f.Send(f.ctx, p.Pane, []byte(in)))
	}
	p.awaitInput(strings.Join(inputs, ""))
}

func secondAdapter(f *fixture) {
	f.needScreen()
	p := f.open()
	p.print("before")
	stored, err := json.Marshal(p.Pane)
	f.must(err)
	p.Pane = adapters.Pane{}
	f.must(json.Unmarshal(stored, &p.Pane))

	second := f.newAdapter()
	p.awaitText(second, "before")
	f.must(second.Send(f.ctx, p.Pane, []byte("after")))
	p.awaitInput("after")
	f.must(second.Close(f.ctx, p.Pane))
	p.awaitEnd()
}

func closePane(f *fixture) {
	p, bystander := f.open(), f.open()
	f.must(f.Close(f.ctx, p.Pane))
	p.awaitEnd()
	f.must(f.Close(f.ctx, p.Pane))
	if f.info.Capabilities.Send != "" {
		f.wantErr("Send", f.Send(f.ctx, p.Pane, []byte("lost")), adapters.ErrGone)
	}
	if f.hasScreen() {
		_, err := f.Read(f.ctx, p.Pane)
		f.wantErr("Read", err, adapters.ErrGone)
		f.wantErr("Watch", f.watch(p.Pane, nil).wait(), adapters.ErrGone)
	}
	bystander.checkUntouched()
}

func closeByID(f *fixture) {
	id := newID()
	f.must(f.Close(f.ctx, adapters.Pane{ID: id}))
	longer, p := f.openSpec(adapters.Spec{ID: id + "0"}), f.openSpec(adapters.Spec{ID: id})
	closer := f.Adapter
	if f.hasScreen() {
		closer = f.newAdapter()
	}
	f.must(closer.Close(f.ctx, adapters.Pane{ID: id}))
	p.awaitEnd()
	f.must(closer.Close(f.ctx, adapters.Pane{ID: id}))
	longer.checkUntouched()
}

// checkUntouched proves that the pane works and has had no input.
func (p *pane) checkUntouched() {
	p.f.Helper()
	p.print("untouched")
	if p.f.hasScreen() {
		p.awaitText(p.f.Adapter, "untouched")
	}
	if p.f.info.Capabilities.Send != "" {
		p.f.must(p.f.Send(p.f.ctx, p.Pane, []byte("first")))
		p.awaitInput("first")
	}
}

// shutdown cannot know whose the server is, so it wants all or nothing: the
// server gone on return and the pane with it, or both untouched.
func shutdown(f *fixture) {
	f.must(f.Shutdown(f.ctx))
	p := f.open()
	if p.ServerPID == 0 {
		f.Skip("the pane has no server")
	}
	server, err := proc.Find(p.ServerPID)
	f.must(err)
	f.must(f.newAdapter().Shutdown(f.ctx))
	if server.Alive() {
		p.checkUntouched()
		return
	}
	p.awaitEnd()
	f.wantErr("Watch", f.watch(p.Pane, nil).wait(), adapters.ErrGone)
	f.must(f.Shutdown(f.ctx))

	// A new server may hand out the old locator again.
	next := f.open()
	f.wantErr("Send", f.Send(f.ctx, p.Pane, []byte("stale")), adapters.ErrGone)
	f.must(f.Close(f.ctx, p.Pane))
	next.checkUntouched()
}
