package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
)

// layerLocks are held until init exits, because two overlays must not share a layer.
var layerLocks []*flock.Lock

// layer returns a detached overlay of a cache. The agent's layer is in the folder layers if that can hold one, and
// else in memory.
func layer(cache spec.Cache, layers string) (tree int, use run.CacheUse, err error) {
	use = run.CacheUse{Path: cache.Path, Mode: run.CacheLayered}
	lower, err := openExact(cache.Path, unix.O_DIRECTORY)
	if err != nil {
		return -1, use, fmt.Errorf("it cannot be opened: %w", err)
	}
	defer unix.Close(lower)
	// The kernel copies a folder up with its owner and group, and the namespace knows only one of each.
	var st unix.Stat_t
	if err := unix.Fstat(lower, &st); err != nil || int(st.Uid) != os.Geteuid() || int(st.Gid) != os.Getegid() {
		return -1, use, errors.New("it belongs to another user or group")
	}
	dir, err := claimLayer(cache, layers)
	if err == nil {
		tree, err = overlay(cache, lower, dir)
	}
	if err == nil {
		return tree, use, nil
	}
	use.Mode, use.Why = run.CacheInMemory, fmt.Sprintf("the state directory cannot hold its layer (%v)", err)
	const stage = "/dev" // any directory would do
	err = unix.Mount("tmpfs", stage, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=0700")
	if err == nil {
		tree, err = overlay(cache, lower, stage)
	}
	if err != nil {
		return -1, use, fmt.Errorf("this host refuses an overlay of it (%w)", err)
	}
	return tree, use, nil
}

// claimLayer locks and returns the folder for the agent's layer over a cache.
//
// The overlay never waits for the disk, which would delay the end of every run. So a layer from before the last
// boot may be damaged, and is thrown away.
func claimLayer(cache spec.Cache, layers string) (string, error) {
	if layers == "" {
		return "", errors.New("this sandbox keeps nothing")
	}
	dir := filepath.Join(fspath.Real(layers), trust.Key(cache.Path))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock, err := flock.Try(filepath.Join(dir, "lock"))
	if err != nil {
		return "", err
	}
	layerLocks = append(layerLocks, lock)
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return "", err
	}
	if last, _ := os.ReadFile(filepath.Join(dir, "boot")); string(last) != string(boot) {
		if err := statedir.RemoveAll(filepath.Join(dir, "upper")); err != nil {
			return "", err
		}
	}
	return dir, errors.Join(
		statedir.RemoveAll(filepath.Join(dir, "work")), // the kernel refuses one that a volatile overlay has used
		os.WriteFile(filepath.Join(dir, "boot"), boot, 0o600),
	)
}

// overlay returns a detached overlay of lower, with its upper and work folders in dir.
func overlay(cache spec.Cache, lower int, dir string) (int, error) {
	upper, work := filepath.Join(dir, "upper"), filepath.Join(dir, "work")
	if os.Mkdir(upper, 0o700) == nil && cache.Variable == spec.GoBuildCache {
		// Otherwise a new agent's first go command may search the whole cache for old files.
		_ = os.WriteFile(filepath.Join(upper, "trim.txt"), strconv.AppendInt(nil, time.Now().Unix(), 10), 0o600)
	}
	if err := os.Mkdir(work, 0o700); err != nil {
		return -1, err
	}
	parent, err := openExact(dir, unix.O_DIRECTORY)
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	config, err := unix.Fsopen("overlay", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(config)
	// Descriptors need no escaping. With no index and no xino, the operator may change the cache between two runs.
	for _, option := range [][2]string{
		{"lowerdir", fmt.Sprintf("/proc/self/fd/%d", lower)},
		{"upperdir", fmt.Sprintf("/proc/self/fd/%d/upper", parent)},
		{"workdir", fmt.Sprintf("/proc/self/fd/%d/work", parent)},
		{"index", "off"}, {"xino", "off"}, {"userxattr"}, {"volatile"},
	} {
		if option[1] == "" {
			err = unix.FsconfigSetFlag(config, option[0])
		} else {
			err = unix.FsconfigSetString(config, option[0], option[1])
		}
		if err != nil {
			return -1, err
		}
	}
	if err := unix.FsconfigCreate(config); err != nil {
		return -1, err
	}
	return unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, writable)
}
