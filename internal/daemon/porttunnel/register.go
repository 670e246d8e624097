package porttunnel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/statedir"
)

// A register lists this machine's tunnels, so that asking twice gives the same one.
// Each tunnel has a file there, which it keeps locked while it lives.
type register struct {
	dir  string
	lock *flock.Lock
}

type registered struct {
	RunID string   `json:"run_id"`
	Port  run.Port `json:"port"`
}

func lockRegister(ctx context.Context, state statedir.Dir) (register, error) {
	r := register{dir: state.Tunnels()}
	err := os.MkdirAll(r.dir, 0o700)
	if err == nil {
		r.lock, err = flock.Wait(ctx, filepath.Join(r.dir, "lock"))
	}
	return r, err
}

func (r register) unlock() { _ = r.lock.Close() }

// find returns the oldest tunnel that meets a request. It removes the files of those that have ended.
func (r register) find(runID string, request api.PortRequest) (p run.Port, found bool) {
	entries, _ := os.ReadDir(r.dir)
	for _, e := range entries {
		path := filepath.Join(r.dir, e.Name())
		free, err := flock.Try(path)
		var entry registered
		if err == nil {
			_ = errors.Join(os.Remove(path), free.Close())
		} else if atomicfile.ReadJSON(path, &entry) == nil && entry.RunID == runID && request.MetBy(entry.Port) {
			return entry.Port, true
		}
	}
	return p, false
}

// add lists a tunnel until the file is closed. The names sort by age.
func (r register) add(runID string, p run.Port) (*flock.Lock, error) {
	f, err := flock.Try(filepath.Join(r.dir, fmt.Sprintf("%d.json", time.Now().UnixNano())))
	if err != nil {
		return nil, err
	}
	return f, json.NewEncoder(f).Encode(registered{runID, p})
}
