package preflight

import (
	"syscall"

	"github.com/dustin/go-humanize"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/statedir"
)

// lowDisk is about what one run's recording and a new belay's executable take.
const lowDisk = 100 << 20

// Disk warns if the state directory's disk is nearly full, and otherwise returns no check.
func Disk(dir statedir.Dir) []run.Check {
	var disk syscall.Statfs_t
	if syscall.Statfs(string(dir), &disk) != nil || disk.Blocks == 0 {
		return nil
	}
	free := disk.Bavail * uint64(disk.Bsize)
	if free >= lowDisk {
		return nil
	}
	return []run.Check{{
		Name: "disk", Result: run.Warn, Detail: "only " + humanize.IBytes(free) + " is free for " + string(dir),
		Fix: "free some space, for example with belay store prune; on a full disk no agent starts",
	}}
}
