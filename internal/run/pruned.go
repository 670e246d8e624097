package run

import (
	"time"

	"github.com/belay/belay/internal/trace"
)

// Pruned is read in the place of records that have been removed, and is never written to a trace.
type Pruned struct {
	Gap trace.Gap `json:"gap,omitzero"`
	// Facts are what the trace added up to with the last of them.
	Facts Facts `json:"facts,omitzero"`
}

func (Pruned) kind() string { return trace.Pruned }

func (e Pruned) apply(f *Facts, _ time.Time) error {
	*f = e.Facts
	f.Events-- // this is not one of them
	return nil
}
