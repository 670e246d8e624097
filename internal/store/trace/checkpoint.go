package trace

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/run"
)

const (
	// CheckpointName is the file, beside the segments, that stands for those that were pruned.
	CheckpointName = "checkpoint.json"
	// Pruned is the Kind of the record that a reader is given in their place. Its
	// Mark is that of the last of their records, and its Data the whole checkpoint.
	Pruned = "pruned"
)

func readGap(dir string) (_ run.Gap, text []byte, err error) {
	var checkpoint struct{ Gap run.Gap }
	if text, err = nolink.Read(filepath.Join(dir, CheckpointName), maxLine); errors.Is(err, fs.ErrNotExist) {
		return run.Gap{}, nil, nil
	} else if err == nil {
		err = json.Unmarshal(text, &checkpoint)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", CheckpointName, err)
	}
	return checkpoint.Gap, text, err
}

// leap takes h over a gap that it has come to, and reports whether there was one.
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
	case h.segment == 2 && h.size == 0 && g.After != (run.Mark{Seq: h.seq, Hash: h.hash}):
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

// A Segment is one file of a trace.
type Segment struct {
	Number int
	Path   string
}

// Segments lists those that are there, in order.
func Segments(dir string) (all []Segment, err error) {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), "trace-") || !strings.HasSuffix(e.Name(), ".jsonl") {
			continue
		}
		s := Segment{Path: filepath.Join(dir, e.Name())}
		_, _ = fmt.Sscanf(e.Name(), "trace-%d", &s.Number)
		if e.Name() != segmentName(s.Number) || s.Number < 1 || !e.Type().IsRegular() {
			return nil, fmt.Errorf("%s is not a regular file with a segment's name", s.Path)
		}
		all = append(all, s)
	}
	return all, err
}

// Segment is the number of the one that the record is in.
func (r Record) Segment() int { return r.segment }
