package reserve

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

const (
	size = 4 << 20
	// step is enough for a few ends, and little to lose to whatever fills the disk.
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

// Full reports whether an error is for want of space.
func Full(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// Try calls write, and again with a part of a directory's reserve freed for as long as it fails for want of space.
func Try(dir string, write func() error) error {
	for {
		if err := write(); !Full(err) || !Spend(dir) {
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
