package run

import "time"

// A Gap is the segments after the first that were pruned. The zero Gap is none.
// A checkpoint holds it as "gap"; whether that is signed is for its reader to check.
type Gap struct {
	// After is the last record of the first segment, and Through the last that was pruned, of this Time.
	After   Mark      `json:"after"`
	Through Mark      `json:"through"`
	Time    time.Time `json:"time"`
	// Next is the segment that follows.
	Next int `json:"next_segment"`
}

// Records is how many were pruned.
func (g Gap) Records() uint64 { return g.Through.Seq - g.After.Seq }

// A Mark names a record, and with it all that came before.
type Mark struct {
	Seq  uint64 `json:"seq"`
	Hash string `json:"sha256"`
}
