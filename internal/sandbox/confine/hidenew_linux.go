package confine

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/model/spec"
)

// hideNewFiles hides, until init ends, each matching name that appears in these folders. An editor that saves by
// renaming the old file away makes such a name, and leaves the mount on the old file.
func hideNewFiles(folders []watchedFolder) error {
	if len(folders) == 0 {
		return nil
	}
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return fmt.Errorf("cannot watch for files to hide (see fs.inotify.max_user_instances): %w", err)
	}
	watches := map[uint32][]watchedFolder{}
	for _, folder := range folders {
		id, err := unix.InotifyAddWatch(fd, folder.Path, unix.IN_CREATE|unix.IN_MOVED_TO|unix.IN_ONLYDIR)
		if errors.Is(err, unix.ENOSPC) {
			return fmt.Errorf("cannot watch for files to hide (see fs.inotify.max_user_watches): %w", err)
		} else if err == nil { // otherwise the folder is gone, or hidden itself
			watches[uint32(id)] = append(watches[uint32(id)], folder)
		}
	}
	go func() {
		events := os.NewFile(uintptr(fd), "inotify")
		buffer := make([]byte, 64<<10)
		for sweep := true; ; {
			// Names may have appeared before the watches were set, or while the queue was full.
			for _, folder := range folders {
				if sweep {
					folder.hideAll()
				}
			}
			n, err := events.Read(buffer)
			if err != nil {
				return
			}
			sweep = handleEvents(buffer[:n], watches)
		}
	}()
	return nil
}

// handleEvents hides what some inotify events name, and reports whether other events were lost.
func handleEvents(events []byte, watches map[uint32][]watchedFolder) (lost bool) {
	for len(events) >= unix.SizeofInotifyEvent {
		id, mask := binary.NativeEndian.Uint32(events), binary.NativeEndian.Uint32(events[4:])
		end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(events[12:]))
		name := strings.TrimRight(string(events[unix.SizeofInotifyEvent:end]), "\x00")
		lost = lost || mask&unix.IN_Q_OVERFLOW != 0
		for _, folder := range watches[id] {
			folder.hide(name)
		}
		events = events[end:]
	}
	return lost
}

func (w watchedFolder) hideAll() {
	entries, _ := os.ReadDir(w.Path) // a folder that is gone has nothing to hide
	for _, e := range entries {
		if e.Type()&os.ModeSymlink == 0 {
			w.hide(e.Name())
		}
	}
}

// hide covers an entry of the folder, if it matches and is not covered yet. It fails only if the entry has gone
// again, and then its successor brings another event.
func (w watchedFolder) hide(name string) {
	if name == "" || !slices.Contains(spec.Advance(w.Parts, w.States, name), len(w.Parts)) {
		return
	}
	path := filepath.Join(w.Path, name)
	var st unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_TYPE, &st)
	if err != nil || st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		return
	}
	if st.Mode&unix.S_IFMT == unix.S_IFDIR {
		_ = unix.Mount("tmpfs", path, "tmpfs", unix.MS_NOSUID|unix.MS_RDONLY, closedFolder)
	} else if tree, err := copyTree("/dev/null", 0, readOnly); err == nil {
		_ = unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
		_ = unix.Close(tree)
	}
}

// closedFolder is the data of the mount on a hidden folder that has been replaced. git would take the files of an
// empty folder for deleted, but it reports a folder that it cannot enter.
const closedFolder = "mode=0000,size=4k"
