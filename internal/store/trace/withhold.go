package trace

import (
	"encoding/json"
	"fmt"

	"github.com/belay/belay/internal/model/run"
)

// A copy of a trace can withhold prompts and answers, and still be checked. A stand-in takes the place of each such
// record, and gives its hash. Nothing proves the stand-in's Prev, so the next record links back past it with Skip.

// Withheld is the Kind of a stand-in.
const Withheld = "withheld"

// HoldsText reports whether records of a kind can be withheld, or have been.
func HoldsText(kind string) bool {
	switch kind {
	case Withheld, run.KindOf(run.TurnPrompt{}), run.KindOf(run.TurnAnswer{}), run.KindOf(run.TaskText{}):
		return true
	}
	return false
}

type standIn struct {
	SHA256 string `json:"sha256"`
}

// standInFor returns the line that takes the place of a record.
func standInFor(r Record) ([]byte, error) {
	data, err := json.Marshal(standIn{r.hash})
	if err != nil {
		return nil, err
	}
	line, err := json.Marshal(Record{V: r.V, Seq: r.Seq, Time: r.Time, Prev: r.Prev, Kind: Withheld, Data: data})
	return append(line, '\n'), err
}

// checkSkip makes sure that the records which were withheld just before r held only text.
func (h *head) checkSkip(r Record) error {
	if h.withheld && !HoldsText(r.Kind) && (r.Skip == "" || r.Skip != h.beforeText) {
		return fmt.Errorf("record %d %w", r.Seq, ErrUnchained)
	}
	return nil
}

// followText notes where a row of text records began. Call it before the hash moves on to r.
func (h *head) followText(r Record) {
	switch {
	case !HoldsText(r.Kind):
		h.beforeText, h.withheld = "", false
	case h.beforeText == "":
		h.beforeText = h.hash
	}
	h.withheld = h.withheld || r.Kind == Withheld
}

// segmentIsFull reports whether a segment of this size is to be closed. One does not end in text if that can be
// helped, since a checkpoint could not follow on from a stand-in.
func segmentIsFull(size int64, endsInText bool) bool {
	if endsInText {
		return size >= 3*segmentSize
	}
	return size >= segmentSize
}
