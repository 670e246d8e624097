package keeper

import (
	"strings"
	"sync"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/cast"
	"github.com/belay/belay/internal/sandbox"
)

// recorder records the agent's output where the substrate does not. A nil one
// records nothing. What cannot be written is dropped, so a full disk holds no output up.
type recorder struct {
	// pipes means that no terminal has added the carriage returns that a player needs.
	pipes bool

	mu      sync.Mutex
	cast    cast.Writer
	partial string
}

func (k *keeper) newRecorder() *recorder {
	if k.created.Substrate.Capabilities.Recording == adapters.Yes {
		return nil
	}
	size := paneSize()
	r := &recorder{pipes: k.recipe.Pipes, cast: cast.Writer{Path: k.dir.Recording(), Cols: int(size.Cols), Rows: int(size.Rows)}}
	_ = r.cast.Create()
	return r
}

func (r *recorder) output(p []byte) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var text string
	if text, r.partial = cast.WholeRunes(r.partial + string(p)); r.pipes {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	_ = r.cast.Output(text)
}

func (r *recorder) resize(size sandbox.Size) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if cols, rows := int(size.Cols), int(size.Rows); cols != r.cast.Cols || rows != r.cast.Rows {
		_ = r.cast.Resize(cols, rows)
	}
}
