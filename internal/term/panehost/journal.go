package panehost

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/term/paneproto"
)

// journalLimit is the size at which a journal starts again from its latest screen.
const journalLimit = 256 << 10

// A journal keeps a pane's latest screens on disk. It appends, because replacing
// a file makes some file systems wait for the disk.
type journal struct {
	path    string
	size    int // zero if the file must be made anew
	saved   paneproto.Snapshot
	removed bool
}

// save appends a screen. On a full disk the journal keeps its older screen.
func (j *journal) save(s paneproto.Snapshot) {
	if j.removed || j.size > 0 && sameScreen(s, j.saved) {
		return
	}
	line, _ := json.Marshal(s)
	line = append(line, '\n')
	var err error
	if j.size == 0 || j.size+len(line) > journalLimit {
		j.size = 0
		err = os.MkdirAll(filepath.Dir(j.path), 0o700)
		if err == nil {
			err = atomicfile.Write(j.path, line)
		}
	} else {
		err = appendTo(j.path, line)
	}
	j.saved = s
	j.size += len(line)
	if err != nil {
		j.size = 0
	}
}

func (j *journal) remove() {
	j.removed = true
	_ = os.Remove(j.path)
}

func appendTo(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.Write(data)
	return err
}

func sameScreen(a, b paneproto.Snapshot) bool {
	a.Sequence = b.Sequence
	return a == b
}
