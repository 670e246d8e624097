package confine

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

const etc = "/etc"

// rootOnly lists the files under dir that only their owner or group may read. An agent that root started is
// that owner, whatever its uid inside, so these must be hidden. Every start waits for this walk, so for speed
// it looks names up in the open directory.
func rootOnly(dir string) (found []string) {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil // what has vanished needs no hiding
	}
	f := os.NewFile(uintptr(fd), dir)
	defer f.Close()
	entries, _ := f.ReadDir(-1)
	for _, e := range entries {
		var st unix.Stat_t
		switch {
		case e.Type() == fs.ModeSymlink || unix.Fstatat(fd, e.Name(), &st, unix.AT_SYMLINK_NOFOLLOW) != nil:
		case st.Mode&unix.S_IROTH == 0 || e.IsDir() && st.Mode&unix.S_IXOTH == 0:
			found = append(found, dir+"/"+e.Name())
		case e.IsDir():
			found = append(found, rootOnly(dir+"/"+e.Name())...)
		}
	}
	return found
}
