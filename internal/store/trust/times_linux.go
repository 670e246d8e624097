package trust

import (
	"time"

	"golang.org/x/sys/unix"
)

func timesOf(path string) (times, error) {
	var st unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &st)
	nanos := func(t unix.StatxTimestamp) int64 { return t.Sec*int64(time.Second) + int64(t.Nsec) }
	return times{inode: st.Ino, born: nanos(st.Btime), changed: nanos(st.Ctime), modified: nanos(st.Mtime)}, err
}

func readClock(id int32) int64 {
	var t unix.Timespec
	_ = unix.ClockGettime(id, &t) // it fails only for a clock that Linux lacks
	return t.Nano()
}

// fileClock is the clock from which the kernel takes the times of files.
func fileClock() int64 { return readClock(unix.CLOCK_REALTIME_COARSE) }

func bootTime() int64 { return time.Now().UnixNano() - readClock(unix.CLOCK_BOOTTIME) }
