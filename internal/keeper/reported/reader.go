package reported

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/run"
)

// These bound one Read, and what a Reader remembers.
const (
	maxEntries = 20_000
	maxBytes   = 256 << 20
	maxLine    = 4 << 20
	maxCalls   = 200_000
)

// A Reader follows the transcripts of one run. It is not safe for concurrent use.
type Reader struct {
	format format
	dir    string
	since  time.Time
	files  map[string]*transcript
	// returned holds the IDs of the calls that Read has returned.
	returned map[string]bool
}

// A transcript is how far one file has been read.
type transcript struct {
	offset int64
	codexState
}

// New returns the Reader for a harness, or nil if its figures cannot be read. home is the real path of the agent's
// home. Calls from before since belong to an earlier run.
func New(harness, home string, since time.Time) *Reader {
	f, ok := formats[harness]
	if !ok {
		return nil
	}
	return &Reader{
		format: f, dir: filepath.Join(home, f.folder), since: since.Truncate(time.Millisecond),
		files: map[string]*transcript{}, returned: map[string]bool{},
	}
}

// Started reports whether the CLI has made its folder of transcripts.
func (r *Reader) Started() bool {
	_, err := os.Lstat(r.dir)
	return err == nil
}

// Read returns a charge for each call that has been written since the last Read. It passes over what it cannot read.
func (r *Reader) Read() run.Spend {
	var charges run.Spend
	// A CLI may write one call several times. The last has the final counts.
	index := map[string]int{}
	add := func(c call) {
		if i, repeated := index[c.id]; repeated {
			charges[i] = c.Charge
		} else if !r.returned[c.id] && len(r.returned) < maxCalls {
			index[c.id] = len(charges)
			r.returned[c.id] = true
			charges = append(charges, c.Charge)
		}
	}
	room := int64(maxBytes)
	_ = nolink.Walk(r.dir, maxEntries, func(path string, e fs.DirEntry) bool {
		if e.Type().IsRegular() && filepath.Ext(path) == ".jsonl" && room > 0 {
			room -= r.readFile(path, room, add)
		}
		return e.IsDir()
	})
	return charges
}

// readFile reads the new whole lines of a file, and returns how many bytes it took.
func (r *Reader) readFile(path string, room int64, each func(call)) (taken int64) {
	f, err := nolink.OpenRegular(path)
	if err != nil {
		return 0
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || info.ModTime().Before(r.since.Add(-time.Second)) { // the kernel's clock for files lags
		return 0
	}
	t := r.files[path]
	if t == nil || info.Size() < t.offset {
		if len(r.files) >= maxEntries {
			return 0
		}
		t = new(transcript)
		r.files[path] = t
	}
	start := t.offset
	lines := bufio.NewReaderSize(io.NewSectionReader(f, start, room), int(min(info.Size()-start+1, maxLine)))
	for {
		line, err := lines.ReadSlice('\n')
		taken += int64(len(line))
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return taken
		}
		t.offset = start + taken
		// The pieces of a line that is too long are not JSON.
		if c, ok := r.format.parse(line, t); ok && !c.at.Before(r.since) {
			each(c)
		}
	}
}
