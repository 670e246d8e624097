package trace

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/run"
)

const (
	// CheckpointName is the file, beside the segments, that stands in for the pruned segments.
	CheckpointName = "checkpoint.json"
	// Pruned is the Kind of the record that a reader gets in place of pruned records. Its Mark identifies the last
	// of them, and its Data is the whole checkpoint.
	Pruned = "pruned"
)

func readGap(dir string) (_ run.Gap, text []byte, err error) {
	var checkpoint struct{ Gap run.Gap }
	text, err = nolink.Read(filepath.Join(dir, CheckpointName), maxLine)
	if errors.Is(err, fs.ErrNotExist) {
		return run.Gap{}, nil, nil
	} else if err == nil {
		err = json.Unmarshal(text, &checkpoint)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", CheckpointName, err)
	}
	return checkpoint.Gap, text, err
}

// leap moves h past the pruned segments if it has reached them, and reports whether it did.
func (h *head) leap(dir string, each func(Record) error) (bool, error) {
	if h.segment == 1 {
		return false, nil
	}
	g, text, err := readGap(dir)
	switch {
	case err != nil || h.segment >= g.Next:
		return false, err
	case h.seq < g.After.Seq:
		return false, fmt.Errorf("record %d is missing: %w", h.seq+1, ErrGap)
	case h.segment == 2 && h.size == 0 && (h.withheld || g.After != run.Mark{Seq: h.seq, Hash: h.hash}):
		return false, fmt.Errorf("the checkpoint %w", ErrUnchained)
	case h.seq < g.Through.Seq:
		err = each(Record{
			V: Version, Seq: g.Through.Seq, Time: g.Time, Kind: Pruned, Data: text,
			hash: g.Through.Hash, segment: g.Next - 1,
		})
	}
	if err == nil {
		*h = head{seq: g.Through.Seq, hash: g.Through.Hash, segment: g.Next}
	}
	return true, err
}
