package stdio

import (
	"os"
	"strings"
	"sync"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/store/crypt"
	"github.com/belay/belay/internal/store/recording"
)

// A Recorder records the agent's output, without the values of its variables.
// It drops what it cannot write, so that a full disk holds up no output.
type Recorder struct {
	blanks map[string]string

	mu   sync.Mutex
	cast recording.Writer
}

// NewRecorder creates a recording as large as the pane. The key may be nil, and blanks are as for scrub.NewBlanker.
func NewRecorder(path string, key *crypt.Key, blanks map[string]string, pane *os.File) *Recorder {
	cols, rows := PaneSize(pane)
	r := &Recorder{blanks: blanks, cast: recording.Writer{Path: path, Cols: cols, Rows: rows}}
	r.cast.Cipher.Key = key
	_ = r.cast.Create()
	return r
}

// Resize records the size of the pane, if it has changed.
func (r *Recorder) Resize(cols, rows int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if cols != r.cast.Cols || rows != r.cast.Rows {
		_ = r.cast.Resize(cols, rows)
	}
}

// A Track records one of the agent's outputs. Each output has its own, so that one cannot split a secret on another.
type Track struct {
	recorder *Recorder
	blanker  *scrub.Blanker
	// addReturns means that no terminal has added the carriage returns that a player needs.
	addReturns bool
	// partial is the start of a character whose end has yet to come.
	partial string
}

// TerminalTrack returns a track for the output of a PTY.
func (r *Recorder) TerminalTrack() *Track {
	return &Track{recorder: r, blanker: scrub.NewBlanker(r.blanks)}
}

// PipeTrack returns a track for the output of a pipe.
func (r *Recorder) PipeTrack() *Track {
	t := r.TerminalTrack()
	t.addReturns = true
	return t
}

// Output records p, but keeps back an end that may be the start of a secret.
func (t *Track) Output(p []byte) {
	var text string
	text, t.partial = recording.WholeRunes(t.partial + string(p))
	t.write(t.blanker.Next(text))
}

// End records what was kept back.
func (t *Track) End() { t.write(t.blanker.Rest()) }

func (t *Track) write(text string) {
	if text == "" {
		return
	}
	if t.addReturns {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	t.recorder.mu.Lock()
	defer t.recorder.mu.Unlock()
	_ = t.recorder.cast.Output(text)
}
