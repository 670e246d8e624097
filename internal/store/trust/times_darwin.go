package trust

import (
	"time"

	"golang.org/x/sys/unix"
)

func timesOf(path string) (times, error) {
	var st unix.Stat_t
	err := unix.Lstat(path, &st)
	return times{inode: st.Ino, born: st.Btim.Nano(), changed: st.Ctim.Nano(), modified: st.Mtim.Nano()}, err
}

// No agent runs on macOS, so the ledger has no span for these clocks to end.

func fileClock() int64 { return time.Now().UnixNano() }

func bootTime() int64 { return time.Now().UnixNano() }
