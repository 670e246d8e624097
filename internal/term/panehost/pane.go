package panehost

import (
	"cmp"
	"context"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/store/recording"
	"github.com/belay/belay/internal/term/paneproto"
)

// journalLag is how far the journal may trail a screen that nobody has asked for.
const journalLag = 100 * time.Millisecond

// A pane joins a process to a terminal. It stays readable after the process ends.
type pane struct {
	session *session
	id      string
	command string
	process *process
	input   input
	inputs  atomic.Uint64
	hangUp  context.CancelFunc
	ended   chan struct{} // closed once the process is reaped and all its output shown
	partial string        // the start of a character that a read cut

	mu       sync.Mutex
	terminal *terminal
	ownSize  paneproto.Size // the size while nobody is attached
	status   paneproto.Process
	sequence uint64
	last     paneproto.Snapshot // current while its Sequence equals sequence
	journal  journal
	saving   *time.Timer // set while the journal is behind
	changes  wait.Signal
	viewers  []*viewer // the last one sets the size
}

func (s *session) startPane(ctx context.Context, p paneproto.Params, size paneproto.Size) (*pane, error) {
	s.mu.Lock()
	id := s.nextID("pane")
	s.mu.Unlock()
	var rec *recorded
	if p.Record != "" {
		var err error
		rec, err = s.record(paneproto.Params{PaneID: id, Path: p.Record}, size)
		if err != nil {
			return nil, err
		}
	}
	pr, err := startProcess(p, size)
	if err != nil {
		if rec != nil {
			_, _ = s.stopRecording(paneproto.Params{RecordingID: rec.RecordingID})
		}
		return nil, err
	}
	pn := &pane{
		session:  s,
		id:       id,
		command:  cmp.Or(strings.Join(p.Argv, " "), p.Command),
		process:  pr,
		input:    input{ready: make(chan struct{}, 1)},
		ended:    make(chan struct{}),
		terminal: newTerminal(size),
		ownSize:  size,
		status:   paneproto.Process{Status: paneproto.Running},
		sequence: 1,
		journal:  journal{path: s.host.dir.Journal(s.name, id)},
	}
	pn.screen(false)
	ctx, pn.hangUp = context.WithCancel(ctx)
	s.host.tasks.Go(func() { pn.run(ctx) })
	return pn, nil
}

func (pn *pane) run(ctx context.Context) {
	var helpers sync.WaitGroup
	helpers.Go(func() { pn.input.deliver(pn.process.master) })
	helpers.Go(func() { pn.terminal.answer(&pn.input) })
	pn.process.relay(ctx, pn.output)
	pn.input.close()
	status := pn.process.finish()

	pn.mu.Lock()
	pn.terminal.close()
	pn.status = status
	pn.changed()
	pn.mu.Unlock()
	pn.screen(false)
	helpers.Wait()
	close(pn.ended)
}

// output records before it shows, so that the recording holds all that was seen.
func (pn *pane) output(data []byte) {
	var text string
	text, pn.partial = recording.WholeRunes(pn.partial + string(data))
	if text == "" {
		return
	}
	pn.session.publish(pn.id, text)
	pn.mu.Lock()
	defer pn.mu.Unlock()
	if len(pn.viewers) == 0 {
		pn.terminal.write(text, nil)
	} else {
		var visible strings.Builder
		pn.terminal.write(text, &visible)
		for _, v := range pn.viewers {
			v.show(visible.String())
		}
	}
	pn.changed()
}

// changed wakes the watchers, and schedules a write of the journal. pn.mu must be held.
func (pn *pane) changed() {
	pn.sequence++
	pn.changes.Broadcast()
	if pn.saving == nil {
		pn.saving = time.AfterFunc(journalLag, func() { pn.screen(false) })
	}
}

// screen journals the screen before it returns it, so that what a client has
// seen survives the host.
func (pn *pane) screen(cells bool) paneproto.Snapshot {
	pn.mu.Lock()
	defer pn.mu.Unlock()
	if pn.last.Sequence != pn.sequence {
		pn.last = paneproto.Snapshot{
			Schema: paneproto.SnapshotSchema, PaneID: pn.session.name + ":" + pn.id, Sequence: pn.sequence,
			Dimensions: pn.terminal.size(), Cursor: pn.terminal.cursor(), VisibleText: pn.terminal.text(), Process: pn.status,
		}
		pn.journal.save(pn.last)
		if pn.saving != nil {
			pn.saving.Stop()
			pn.saving = nil
		}
	}
	s := pn.last
	if cells {
		s.Rendering = pn.terminal.rendering()
	}
	return s
}

// refit gives a live pane the size that it should have now. pn.mu must be held.
func (pn *pane) refit() {
	size := pn.ownSize
	if n := len(pn.viewers); n > 0 {
		size = pn.viewers[n-1].size
	}
	if size == pn.terminal.size() || pn.status.Status != paneproto.Running {
		return
	}
	pn.terminal.resize(size)
	pn.process.resize(size)
	pn.session.recordResize(pn.id, size)
	for _, v := range pn.viewers {
		v.invalidate()
	}
	pn.changed()
}

func (pn *pane) describe(state string) paneproto.PaneResult {
	pn.mu.Lock()
	defer pn.mu.Unlock()
	return paneproto.PaneResult{Pane: paneproto.Pane{
		PaneID: pn.last.PaneID, Session: pn.session.name, LocalID: pn.id, State: state, Command: pn.command,
		Dimensions: pn.terminal.size(), InputCount: pn.inputs.Load(), PID: pn.process.id.PID, DaemonPID: os.Getpid(),
	}}
}
