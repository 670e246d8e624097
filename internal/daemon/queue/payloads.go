package queue

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/fspath"
)

// parallelWrites lets the file system commit many parts at once.
const parallelWrites = 16

// payloads keeps the parts of payloads in files of mode 0600, each once, for as long as anything uses it.
type payloads struct {
	dir string

	mu    sync.Mutex
	users map[string]int
}

func partName(part []byte) string { return fmt.Sprintf("%x", sha256.Sum256(part)) }

// store writes parts and returns their names. The caller must release those, even after an error.
func (p *payloads) store(parts [][]byte) ([]string, error) {
	names := make([]string, len(parts))
	for i, part := range parts {
		names[i] = partName(part)
	}
	p.hold(names)
	if err := os.MkdirAll(p.dir, 0o700); err != nil {
		return names, err
	}
	var writes errgroup.Group
	writes.SetLimit(parallelWrites)
	for i, name := range names {
		if path := filepath.Join(p.dir, name); !fspath.MayExist(path) {
			writes.Go(func() error { return atomicfile.WriteDurably(path, parts[i]) })
		}
	}
	return names, writes.Wait()
}

func (p *payloads) load(names []string) ([][]byte, error) {
	var parts [][]byte
	for _, name := range names {
		path := filepath.Join(p.dir, name)
		part, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if partName(part) != name {
			return nil, fmt.Errorf("%s is damaged", path)
		}
		parts = append(parts, part)
	}
	return parts, nil
}

func (p *payloads) hold(names []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, name := range names {
		p.users[name]++
	}
}

// release undoes hold, and deletes the parts that nothing else uses.
func (p *payloads) release(names []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, name := range names {
		p.users[name]--
		if p.users[name] == 0 {
			delete(p.users, name)
			p.remove(name)
		}
	}
}

// sweep deletes what a kill has left behind.
func (p *payloads) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	entries, _ := os.ReadDir(p.dir) // there may be none yet
	for _, e := range entries {
		if p.users[e.Name()] == 0 {
			p.remove(e.Name())
		}
	}
}

func (p *payloads) remove(name string) {
	if err := os.RemoveAll(filepath.Join(p.dir, name)); err != nil {
		slog.Error("cannot delete the payload of a queued item", "err", err)
	}
}
