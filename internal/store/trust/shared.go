package trust

import "time"

// Shared reports whether more than one run could write a real path at some time between from and to.
func (l Ledger) Shared(path string, from, to time.Time) bool {
	spans, _ := l.spans(path)
	starts := map[int64]bool{} // a run has one span for each of its paths, and they all start together
	for _, s := range spans {
		if s.from <= to.UnixNano() && s.to >= from.UnixNano() {
			starts[s.from] = true
		}
	}
	return len(starts) > 1
}
