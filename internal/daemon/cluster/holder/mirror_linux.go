package holder

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/cluster/podlink"
	"github.com/belay/belay/internal/daemon/cluster/transfer"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/internal/sandbox/work"
)

const (
	// screenInterval is the least time between two screens, and between two parts of the recording.
	screenInterval = 500 * time.Millisecond
	// retryPause follows a refusal, which may pass, as when the controller's disk was full.
	retryPause = 2 * time.Second
	// lastTries is how often the end of a run is offered to a controller that refuses it.
	lastTries = 3
	// maxKept bounds what is kept for the agent's next run.
	maxKept = 128 << 20
)

// A mirror keeps the controller's copy of a run up to date.
type mirror struct {
	run      *runs.Run
	link     *podlink.Client
	registry *runs.Registry

	// mu puts the flushes in order, and guards the rest.
	mu    sync.Mutex
	files folderCopy
	// commit is the last work that the controller has taken, and refused the last that it has not.
	commit, refused string
	// workErr says why.
	workErr error
	// reported counts the events in the last facts that were sent on the connection to.
	reported int
	to       *rpc.Conn
}

func newMirror(r *runs.Run, link *podlink.Client, registry *runs.Registry) *mirror {
	return &mirror{run: r, link: link, registry: registry, files: newFolderCopy(r.Dir)}
}

// follow sends each change as it happens, until the run is over and all of it has been sent.
func (m *mirror) follow(ctx context.Context) (farewell podlink.Farewell) {
	showing, stopShowing := context.WithCancel(ctx)
	defer stopShowing()
	go m.showScreens(showing)
	for {
		_, changed := m.registry.Changes()
		if m.run.State().CleanedUp() {
			break
		}
		conn, err := m.link.Await(ctx)
		if err != nil {
			return farewell
		}
		var again <-chan time.Time
		if err := m.flush(ctx); err != nil {
			slog.Warn("cannot send the run's records", "err", err)
			again = time.After(retryPause)
		}
		select {
		case <-changed:
		case <-again:
		case <-conn.Done(): // the next controller has only the trace
		}
	}
	return m.finish(ctx)
}

func (m *mirror) finish(ctx context.Context) (farewell podlink.Farewell) {
	err := m.flush(ctx)
	for try := 1; err != nil && try < lastTries && wait.Sleep(ctx, retryPause); try++ {
		err = m.flush(ctx)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := errors.Join(m.workErr, err); err != nil {
		farewell.Missing = err.Error()
	}
	farewell.Last = m.run.State().Seen
	farewell.Files, err = receipt.ReadFiles(m.run.Dir)
	if err != nil {
		farewell.Files.OutsideError = "its pod wrote no receipt"
	}
	if err := m.link.Do(ctx, func(conn *rpc.Conn) error { return m.keep(ctx, conn) }); err != nil {
		slog.Warn("cannot keep the agent's conversation", "err", err)
	}
	return farewell
}

// flush returns when the controller has all that the run had recorded at the call. The trace goes after what it speaks
// of, and the facts after the trace.
func (m *mirror) flush(ctx context.Context) error {
	return m.link.Do(ctx, func(conn *rpc.Conn) error {
		m.mu.Lock()
		defer m.mu.Unlock()
		state := m.run.State()
		ends, err := m.files.traceEnds()
		if err != nil {
			return err
		}
		if conn != m.to {
			m.to, m.reported = conn, 0
			m.files.recheck()
			// The screen may not change for a long time, and a new controller has none.
			if err := podlink.Show.Notify(conn, state.Seen); err != nil {
				return err
			}
		}
		if err := m.sendWork(ctx, conn); err != nil {
			return err
		}
		// A file that is refused must not hold the trace back.
		refusal := m.files.sendFiles(ctx, conn, state.CleanedUp())
		if err := m.files.sendTrace(ctx, conn, ends); err != nil {
			return err
		}
		if state.Facts.Events != m.reported {
			if _, err := podlink.Report.Call(ctx, conn, rpc.None{}); err != nil {
				return err
			}
			m.reported = state.Facts.Events
		}
		return refusal
	})
}

// sendWork fails only if it may work on another connection. Work that is refused is offered again at the run's end.
func (m *mirror) sendWork(ctx context.Context, conn *rpc.Conn) error {
	clone := m.run.Recipe.Clone
	if clone == nil {
		return nil
	}
	latest, err := work.Latest(m.run.Dir.Agent())
	triedBefore := latest.Commit == m.refused && !m.run.State().CleanedUp()
	if err != nil || latest.Commit == "" || latest.Commit == m.commit || triedBefore {
		return err
	}
	pack, err := transfer.Upload(ctx, conn, func(w io.Writer) error {
		repo, err := work.OpenRepository(m.run.Dir.Agent().State(), *clone)
		if err != nil {
			return err
		}
		defer repo.Close()
		haves := append([]string{clone.Commit, cmp.Or(m.commit, clone.Commit)}, clone.From...)
		return repo.Pack(ctx, w, []string{latest.Commit}, haves)
	})
	if err == nil {
		_, err = podlink.PutWork.Call(ctx, conn, podlink.Work{Work: latest, Pack: pack})
	}
	switch {
	case errors.Is(err, rpc.ErrLost) || ctx.Err() != nil:
		return errors.Join(err, ctx.Err())
	case err != nil:
		m.refused = latest.Commit
	default:
		m.commit = latest.Commit
	}
	m.workErr = err
	return nil
}

// showScreens sends the screen and the recording, when they have changed.
func (m *mirror) showScreens(ctx context.Context) {
	for shown := 0; ; {
		state, err := m.run.Until(ctx, func(s runs.State) bool { return s.Seen.Order > shown })
		if err != nil {
			return
		}
		shown = state.Seen.Order
		_ = m.link.Do(ctx, func(conn *rpc.Conn) error { // the end of the run reports what is missing
			if podlink.Show.Notify(conn, state.Seen) != nil {
				return rpc.ErrLost
			}
			m.mu.Lock()
			defer m.mu.Unlock()
			return m.files.sendRecording(ctx, conn)
		})
		wait.Sleep(ctx, screenInterval)
	}
}

// caches are folders of a home that tools fill again by themselves.
var caches = []string{".cache", ".npm", "go", ".cargo", ".rustup", ".gradle", ".m2"}

// keep sends what the agent's next run needs of this one. A home that is too large is left out.
func (m *mirror) keep(ctx context.Context, conn *rpc.Conn) error {
	withHome := m.run.Facts().Conversation != ""
	wanted := func(name string) bool {
		top, rest, _ := strings.Cut(name, "/")
		switch top {
		case "home":
			return withHome && !slices.Contains(caches, rest)
		case "identity":
			return rest != olimpyx.ConfigFile && rest != olimpyx.CredentialFile
		}
		return top == "inbox.json" || top == "notice"
	}
	archive := func(w io.Writer) error { return transfer.Archive(w, string(m.run.Dir.Agent()), maxKept, wanted) }
	err := store(ctx, conn, podlink.KeptFile, archive)
	if err != nil && withHome && !errors.Is(err, rpc.ErrLost) {
		slog.Warn("cannot keep the agent's home", "err", err)
		withHome = false
		err = store(ctx, conn, podlink.KeptFile, archive)
	}
	return err
}
