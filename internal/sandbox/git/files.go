package git

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/belay/belay/internal/base/fspath"
)

// readStart returns the start of a regular file, and nothing of any other.
func readStart(path string, limit int64) []byte {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	data := make([]byte, min(limit, info.Size()))
	n, _ := io.ReadFull(f, data)
	return data[:n]
}

// readLine returns the text of a short file, without its line ending.
func readLine(path string) string { return strings.TrimRight(string(readStart(path, 4096)), "\r\n") }

// listDir returns up to limit paths in a directory, and whether that is all of them.
func listDir(dir string, limit int) (paths []string, all bool) {
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, !fspath.Exists(dir)
	}
	defer f.Close()
	names, _ := f.Readdirnames(limit + 1)
	for _, name := range names[:min(limit, len(names))] {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths, len(names) <= limit
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

func anyHolds(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return fspath.Within(path, dir) })
}
