package run

import (
	"time"
)

// A Mark identifies a trace record. Its hash also covers every earlier record.
type Mark struct {
	Seq  uint64 `json:"seq"`
	Hash string `json:"sha256"`
}

// A Gap describes the trace segments that were pruned. The first segment is never among them. The zero Gap
// means that nothing was pruned. A checkpoint stores it as "gap", and the reader must check the checkpoint's
// signature.
type Gap struct {
	// After is the last record of the first segment. Through is the last pruned record, and Time is when that was
	// written.
	After   Mark      `json:"after"`
	Through Mark      `json:"through"`
	Time    time.Time `json:"time"`
	// Next is the segment that follows.
	Next int `json:"next_segment"`
}

// Records is how many were pruned.
func (g Gap) Records() uint64 { return g.Through.Seq - g.After.Seq }

// Pruned is read in the place of records that have been removed, and is never written to a trace.
type Pruned struct {
	Gap Gap `json:"gap,omitzero"`
	// Facts are what the trace added up to at the last removed record.
	Facts Facts `json:"facts,omitzero"`
}

func (Pruned) kind() string { return "pruned" }

func (e Pruned) apply(f *Facts, _ time.Time) error {
	*f = e.Facts
	f.Events-- // Add counts every event, but this one was never recorded
	return nil
}
