package reserve

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

const (
	size = 4 << 20
	// step is enough to record the end of a few runs, and little to lose to whatever fills the disk.
	step = 128 << 10
	name = "reserve"
)

// Keep fills a directory's reserve, as far as there is room.
func Keep(dir string) {
	if f, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		defer f.Close()
		allocate(f, size)
	}
}

// Full reports whether an error means that the disk or the user's quota is full.
func Full(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// Try calls write. While that fails because the disk is full, it frees a part of the reserve and calls write again.
func Try(dir string, write func() error) error {
	for {
		err := write()
		if !Full(err) || !Spend(dir) {
			return err
		}
	}
}

// Spend frees a part of a directory's reserve, and reports whether there was any.
func Spend(dir string) bool {
	path := filepath.Join(dir, name)
	info, err := os.Stat(path)
	return err == nil && info.Size() > 0 && os.Truncate(path, max(0, info.Size()-step)) == nil
}
