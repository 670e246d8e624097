package keeper

import (
	"strings"
	"sync"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/store/recording"
)

// recorder records the agent's output, on every substrate, without the values of its
// variables. What cannot be written is dropped, so a full disk holds no output up.
type recorder struct {
	// pipes means that no terminal has added the carriage returns that a player needs.
	pipes  bool
	blanks map[string]string

	mu   sync.Mutex
	cast recording.Writer
}

func (k *keeper) newRecorder() *recorder {
	size := paneSize()
	r := &recorder{pipes: k.recipe.Pipes, blanks: k.secrets.Blanks(), cast: recording.Writer{Path: k.dir.Recording(), Cols: int(size.Cols), Rows: int(size.Rows)}}
	r.cast.Cipher.Key = k.journal.Key()
	_ = r.cast.Create()
	return r
}

// A track is one of the agent's outputs. Each has its own, so that one cannot cut into a value on another.
type track struct {
	*recorder
	blanker *scrub.Blanker
	partial string
}

func (r *recorder) track() *track { return &track{recorder: r, blanker: scrub.NewBlanker(r.blanks)} }

func (t *track) output(p []byte) {
	var text string
	text, t.partial = recording.WholeRunes(t.partial + string(p))
	t.write(t.blanker.Next(text))
}

func (t *track) end() { t.write(t.blanker.Rest()) }

func (r *recorder) write(text string) {
	if text == "" {
		return
	} else if r.pipes {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.cast.Output(text)
}

func (r *recorder) resize(size confine.Size) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if cols, rows := int(size.Cols), int(size.Rows); cols != r.cast.Cols || rows != r.cast.Rows {
		_ = r.cast.Resize(cols, rows)
	}
}
