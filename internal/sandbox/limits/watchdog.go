package limits

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/proc"
)

// below lists init's descendants. It lists none once init has ended, since its pid may have been reused.
func below(init proc.ID) ([]proc.Process, error) {
	tree, err := proc.Descendants(init.PID)
	if !init.Alive() {
		return nil, nil
	}
	return tree, err
}

// threads returns the directories of a process's threads.
func threads(pid int) []string {
	dirs, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/task/*")
	return dirs
}

func countTasks(init proc.ID) (n int, err error) {
	tree, err := below(init)
	for _, p := range tree {
		n += len(threads(p.PID))
	}
	return n, err
}

// holdsMore reports whether a tree holds more than limit bytes. The first, cheap count includes a shared page
// once for each process. An excess is counted again with shared pages split between processes. It is counted a
// third time after a pause, because a vfork child shows all of its parent's memory until it calls exec.
func holdsMore(init proc.ID, limit int64) (bool, error) {
	for pass := range 3 {
		if pass == 2 {
			time.Sleep(20 * time.Millisecond)
		}
		tree, err := below(init)
		var total int64
		for _, p := range tree {
			total += memoryOf(p.PID, pass > 0)
		}
		if total <= limit {
			return false, err
		}
	}
	return true, nil
}

// memoryOf returns a process's memory in bytes. It tries each thread in turn, because one that has exited shows
// no memory.
func memoryOf(pid int, shares bool) int64 {
	for _, dir := range threads(pid) {
		if shares {
			if kB, _ := sum(dir+"/smaps_rollup", "Pss_Anon:", "Pss_Shmem:", "SwapPss:"); kB > 0 {
				return kB << 10
			}
		}
		if kB, _ := sum(dir+"/status", "RssAnon:", "RssShmem:", "VmSwap:"); kB > 0 {
			return kB << 10
		}
	}
	return 0
}

// sum adds up the numbers that follow these keys, in a file of one key a line.
func sum(path string, keys ...string) (total int64, err error) {
	text, err := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if f := strings.Fields(line); len(f) > 1 && slices.Contains(keys, f[0]) {
			n, _ := strconv.ParseInt(f[1], 10, 64)
			total += n
		}
	}
	return total, err
}
