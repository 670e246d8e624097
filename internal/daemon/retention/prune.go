package retention

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/store/recording"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trace"
)

// Removed is what was pruned from one agent.
type Removed struct {
	Agent      string `json:"agent"`
	Runs       int    `json:"runs"`
	Segments   int    `json:"segments"`
	Recordings int    `json:"recordings"`
	Bytes      int64  `json:"bytes"`
	// Error is why something that is past a limit has stayed.
	Error string `json:"error,omitempty"`
}

// Prune applies the limits to an agent, given its latest run. The caller
// keeps that run's receipts from being written, and the agent from being removed.
func (l Limits) Prune(latest statedir.Run, live, dryRun bool) Removed {
	p := pruning{Removed: Removed{Agent: latest.Agent().Name()}, latest: latest, live: live, dryRun: dryRun}
	runs, err := latest.Agent().Runs()
	runs = slices.DeleteFunc(runs, func(r statedir.Run) bool { return r.Generation() > latest.Generation() })
	next := 0
	var segments []item
	for _, it := range l.Traces.excess(p.traces(runs), time.Now()) {
		if it.segment != 0 {
			segments = append(segments, it)
			next = it.segment + 1
			continue
		}
		failed := p.removeRun(it)
		err = errors.Join(err, failed)
		if failed == nil {
			runs = slices.DeleteFunc(runs, func(r statedir.Run) bool { return r == it.run })
		}
	}
	parts := map[statedir.Run][]item{latest: segments}
	for _, it := range l.Recordings.excess(p.recordings(runs), time.Now()) {
		parts[it.run] = append(parts[it.run], it)
	}
	for _, r := range runs {
		err = errors.Join(err, p.removeParts(r, next, parts[r]))
	}
	if err != nil {
		p.Error = err.Error()
	}
	return p.Removed
}

type pruning struct {
	Removed
	latest       statedir.Run
	live, dryRun bool
}

func fileItem(r statedir.Run, path string) item {
	it := item{run: r, path: path, needed: true}
	if info, err := os.Lstat(path); err == nil {
		it.size = info.Size()
		it.changed = info.ModTime()
		it.needed = false
	}
	return it
}

func (p *pruning) traces(runs []statedir.Run) (items []item) {
	for _, r := range runs {
		if r == p.latest {
			break
		}
		// A run whose session may be open is kept, since its folder holds the token that ends the session.
		_, err := os.Stat(r.Session())
		it := item{run: r, path: string(r), needed: !errors.Is(err, fs.ErrNotExist)}
		_ = filepath.WalkDir(string(r), func(path string, e fs.DirEntry, _ error) error {
			if path == filepath.Dir(r.Recording()) {
				return fs.SkipDir
			}
			if e == nil || e.IsDir() {
				return nil
			}
			file := fileItem(r, path)
			it.size += file.size
			if file.changed.After(it.changed) && path != r.Checkpoint() {
				it.changed = file.changed
			}
			return nil
		})
		items = append(items, it)
	}
	segments, _ := trace.Segments(string(p.latest))
	for i, s := range segments {
		it := fileItem(p.latest, s.Path)
		it.segment = s.Number
		it.needed = it.needed || i == 0 || i == len(segments)-1
		items = append(items, it)
	}
	return items
}

func (p *pruning) recordings(runs []statedir.Run) (items []item) {
	for _, r := range runs {
		for _, path := range recording.Parts(r.Recording()) {
			it := fileItem(r, path)
			it.needed = it.needed || r == p.latest && p.live && path == r.Recording()
			items = append(items, it)
		}
	}
	return items
}

// asideName is where a run is while it is being removed, so that no reader finds half of it.
const asideName = "pruned"

func (p *pruning) removeRun(it item) error {
	for _, part := range p.recordings([]statedir.Run{it.run}) {
		it.size += part.size
	}
	if !p.dryRun {
		aside := filepath.Join(filepath.Dir(it.path), asideName)
		if err := errors.Join(statedir.RemoveAll(aside), os.Rename(it.path, aside), statedir.RemoveAll(aside)); err != nil {
			return err
		}
	}
	p.Runs++
	p.Bytes += it.size
	return nil
}

// removeParts removes recordings of a run, and the segments before next if they are among the items.
func (p *pruning) removeParts(r statedir.Run, next int, items []item) error {
	var recordings []string
	var size int64
	for _, it := range items {
		size += it.size
		if it.segment == 0 {
			recordings = append(recordings, it.path)
		}
	}
	if len(recordings) == len(items) {
		next = 0
	}
	if len(items) > 0 && !p.dryRun {
		if err := receipt.Prune(r, r == p.latest && p.live, next, recordings); err != nil {
			return fmt.Errorf("cannot prune run %d: %s", r.Generation(), strings.ReplaceAll(err.Error(), "\n", "; "))
		}
	}
	p.Segments += len(items) - len(recordings)
	p.Recordings += len(recordings)
	p.Bytes += size
	return nil
}
