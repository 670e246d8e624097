package snapshot

import (
	"bytes"
	"encoding/gob"
	"sync"

	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/store/crypt"
	"github.com/belay/belay/internal/store/statedir"
)

// maxHeld is the most changes that a snapshot may have for it to stay in memory.
const maxHeld = 200

// loaded has the small snapshots of the run that this process read last, so that a keeper does not decode all of a
// long run's again at each turn. It never has the first, which lists every file.
var loaded struct {
	sync.Mutex
	dir     statedir.Run
	records map[string]stamped
}

type stamped struct {
	stamp string
	record
}

func load(dir statedir.Run) (*history, error) {
	loaded.Lock()
	defer loaded.Unlock()
	if loaded.dir != dir {
		loaded.dir, loaded.records = dir, map[string]stamped{}
	}
	h := &history{dir: dir}
	reader := dir.Keyring().Reader()
	for i, path := range dir.SnapshotFiles() {
		r := loaded.records[path]
		if stamp := nolink.Stamp(path); stamp == "" || stamp != r.stamp {
			r = stamped{stamp: stamp}
			if err := readRecord(path, reader, &r.record); err != nil {
				return nil, err
			}
		}
		if i > 0 && len(r.Changes)+len(r.Restamped) <= maxHeld {
			loaded.records[path] = r
		}
		h.records = append(h.records, &r.record)
	}
	if len(h.records) == 0 {
		return nil, ErrNone
	}
	return h, nil
}

func readRecord(path string, reader *crypt.Reader, r *record) error {
	return readLines(path, reader, []int{0}, func(_ int, data []byte) error {
		return gob.NewDecoder(bytes.NewReader(data)).Decode(r)
	})
}
