package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/cluster/podlink"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/costs"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trace"
)

const (
	// maxCopy is how much one controller takes from one run. Each file counts for at least fileCost.
	maxCopy  = 8 << 30
	fileCost = 64 << 10
)

// These are the only files that a pod can write. Its placement and its receipts are not among them.
var (
	segmentFile = lazy.Regexp(`^trace-\d{6}\.jsonl$`)
	wholeFile   = lazy.Regexp(`^(recipe\.json|screen\.json|kept\.tar\.gz|keeper\.log|snapshots/\d+|` +
		`recording/pane\.cast(\.1)?|artifacts/(?s:.+))$`)
)

// A runCopy is the controller's copy of a run's folder. It takes only a trace that is intact, and is of that run.
type runCopy struct {
	dir   statedir.Run
	first run.Created

	mu    sync.Mutex
	taken int64
	tail  trace.Tail
	// facts are what the records up to tail add up to. caughtUp means that those include all that was there before.
	facts    run.Facts
	caughtUp bool
}

func newRunCopy(dir statedir.Run, first run.Created) *runCopy {
	return &runCopy{dir: dir, first: first}
}

func (c *runCopy) path(name string) string { return filepath.Join(string(c.dir), name) }

func (c *runCopy) charge(size int64) error {
	if c.taken+size > maxCopy {
		return fmt.Errorf("the run has sent over %s", humanize.IBytes(maxCopy))
	}
	c.taken += size
	return nil
}

// errBadTrace means that what a pod sent does not continue its run's trace.
var errBadTrace = errors.New("its pod sent a damaged trace")

func (p *pod) append(_ context.Context, piece podlink.Piece) (size int64, err error) {
	err = p.write(func() (err error) {
		resume := p.c.Receipts.Pause(p.run.Dir) // no record is signed before it has been checked
		defer resume()
		size, err = p.copy.append(piece)
		return err
	})
	if errors.Is(err, errBadTrace) {
		slog.Error("a pod sent a damaged trace", "run", p.run.Dir, "err", err)
		p.revoke(errBadTrace.Error())
	}
	return size, err
}

func (c *runCopy) append(piece podlink.Piece) (size int64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	path := c.path(piece.Path)
	isTrace := segmentFile().MatchString(piece.Path)
	switch {
	case isTrace && !c.caughtUp:
		err = c.readTrace()
		c.caughtUp = err == nil
	case isTrace:
	case filepath.IsLocal(piece.Path) && path == c.dir.Recording():
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	default:
		err = fmt.Errorf("a pod cannot add to %.100q", piece.Path)
	}
	if err != nil {
		return 0, err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	size, err = f.Seek(0, io.SeekEnd)
	if err == nil && size == piece.Offset {
		err = c.charge(int64(len(piece.Data)))
		if err == nil {
			_, err = f.Write(piece.Data)
		}
		if err == nil && isTrace {
			err = c.checkTrace(piece)
		}
		if err == nil {
			return size + int64(len(piece.Data)), nil
		}
		err = errors.Join(err, f.Truncate(size))
	}
	if size == 0 { // an empty segment would read as a gap
		_ = os.Remove(path)
	}
	return size, err
}

// checkTrace reads the records that a piece has completed.
func (c *runCopy) checkTrace(piece podlink.Piece) error {
	segments, err := trace.Segments(string(c.dir))
	if err == nil && len(piece.Data) > 0 && segments[len(segments)-1].Path != c.path(piece.Path) {
		err = errors.New("it added to a closed segment")
	}
	if err == nil {
		err = c.readTrace()
	}
	if err != nil {
		c.tail, c.facts, c.caughtUp = trace.Tail{}, run.Facts{}, false
		return fmt.Errorf("%w: %w", errBadTrace, err)
	}
	return nil
}

// readTrace reads on from the last record, and books what the new ones have cost.
func (c *runCopy) readTrace() error {
	return c.tail.Read(string(c.dir), c.dir.Keyring(), func(r trace.Record) error {
		e, err := run.Decode(r.Kind, r.Data)
		if err != nil {
			return err
		}
		created, isFirst := e.(*run.Created)
		_, isGap := e.(*run.Pruned)
		switch {
		case isGap && !c.caughtUp: // the controller has pruned its own copy
		case isGap, isFirst != (r.Seq == 1), isFirst && !sameRun(*created, c.first):
			return errors.New("it is not the trace of this run")
		case e == nil:
			return nil
		}
		if err := c.facts.Add(e, r.Time); err != nil {
			return err
		}
		if c.facts.Launched && c.facts.Sandbox == nil {
			return errors.New("its agent has no sandbox")
		}
		if charges := run.ChargesOf(e); len(charges) > 0 && c.caughtUp {
			if err := costs.Of(c.dir.Agent().State()).Add(c.facts, charges); err != nil {
				slog.Error("cannot book a cost", "run", c.dir, "err", err)
			}
		}
		return nil
	})
}

// checkedFacts returns what the trace adds up to. They share no memory with c.facts, which later records change.
func (c *runCopy) checkedFacts() (f run.Facts, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	text, err := json.Marshal(c.facts)
	if err != nil {
		return f, err
	}
	err = json.Unmarshal(text, &f)
	return f, err
}

func sameRun(a, b run.Created) bool {
	return a.Name == b.Name && a.Generation == b.Generation && a.PaneID == b.PaneID && a.Request == b.Request &&
		a.Team == b.Team && a.Manager == b.Manager && a.Private == b.Private && a.Role == b.Role && a.Host == b.Host
}

func (l *link) store(_ context.Context, f podlink.File) (rpc.None, error) {
	return rpc.None{}, l.spool.Take(f.Content, func(content *io.SectionReader) error {
		return l.pod.write(func() error { return l.pod.copy.store(f.Path, content) })
	})
}

func (c *runCopy) store(name string, content *io.SectionReader) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !wholeFile().MatchString(name) || filepath.Clean(name) != name {
		return fmt.Errorf("a pod cannot write %.100q", name)
	}
	path := c.path(name)
	if path == c.dir.Recipe() {
		if err := c.checkRecipe(io.NewSectionReader(content, 0, content.Size())); err != nil {
			return err
		}
	}
	if err := errors.Join(c.charge(max(content.Size(), fileCost)), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	return atomicfile.WriteWith(path, func(f *os.File) error {
		_, err := io.Copy(f, content)
		return err
	})
}

// checkRecipe refuses launch settings that are of another agent, or that would have the controller read a key.
func (c *runCopy) checkRecipe(content io.Reader) error {
	text, err := io.ReadAll(io.LimitReader(content, receipt.MaxDocument))
	if err != nil {
		return err
	}
	var recipe spec.Resolved
	if err := json.Unmarshal(text, &recipe); err != nil {
		return fmt.Errorf("cannot read the pod's launch settings: %w", err)
	}
	if recipe.Name != c.first.Name || recipe.SigningKey != "" {
		return errors.New("the pod's launch settings are not those of this run")
	}
	return nil
}

func (l *link) putWork(ctx context.Context, w podlink.Work) (rpc.None, error) {
	p := l.pod
	return rpc.None{}, l.spool.Take(w.Pack, func(pack *io.SectionReader) error {
		if p.run.Recipe.Clone == nil {
			return errNoClone
		}
		p.copy.mu.Lock()
		err := p.copy.charge(max(pack.Size(), fileCost))
		p.copy.mu.Unlock()
		if err != nil {
			return err
		}
		return p.write(func() error { return p.c.projects.admit(ctx, p.run.Dir.Agent(), p.recipe(), w.Work, pack) })
	})
}
