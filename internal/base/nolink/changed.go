package nolink

import (
	"time"

	"golang.org/x/sys/unix"
)

// clockTick is how far the clock that stamps files can be behind time.Now.
const clockTick = 10 * time.Millisecond

// ChangedSince reports whether a path has gone, or was made, written, moved or given another mode since a time.
// It goes by the change time, which no program can set, and errs towards true.
func ChangedSince(path string, since time.Time) bool {
	var st unix.Stat_t
	return unix.Lstat(path, &st) != nil || StatChangedSince(&st, since)
}

// StatChangedSince is ChangedSince for a file whose status is at hand.
func StatChangedSince(st *unix.Stat_t, since time.Time) bool {
	since = since.Add(-clockTick)
	if st.Ctim.Nsec == 0 { // some file systems keep whole seconds only
		since = since.Truncate(time.Second)
	}
	return !time.Unix(st.Ctim.Unix()).Before(since)
}
