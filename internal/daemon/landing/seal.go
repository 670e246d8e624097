package landing

import (
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/trust"
)

// A seal records the files of a fresh checkout. It relies on nothing in the checkout's git directory, which the check
// can rewrite.
type seal struct {
	top     string
	at      time.Time
	files   map[string]string
	folders map[string]bool
}

// sealCheckout leaves out the paths in copied, which are relative to top.
func sealCheckout(top string, copied []string) (seal, error) {
	s := seal{top: top, files: map[string]string{}, folders: map[string]bool{}}
	err := nolink.Walk(top, math.MaxInt, func(path string, e fs.DirEntry) bool {
		switch {
		case e.Name() == ".git" || spec.Under(s.relative(path), copied):
			return false
		case e.IsDir():
			s.folders[path] = true
		default:
			s.files[path] = fingerprint(path)
		}
		return true
	})
	s.at = time.Now()
	trust.AwaitClock(s.at)
	return s, err
}

func (s seal) relative(path string) string { return strings.TrimPrefix(path, s.top+"/") }

// fingerprint covers what git would store of a file. It is "" for what is no file or link.
func fingerprint(path string) string {
	info, err := os.Lstat(path)
	if err != nil {
		return ""
	}
	if target, err := os.Readlink(path); err == nil {
		return "link " + target
	}
	sum, err := nolink.Sum(path, info.Size())
	if err != nil {
		return ""
	}
	return (info.Mode() & 0o100).String() + sum.SHA256
}

// broken returns the files that are no longer as they were. A file that was only written again is not among them.
func (s seal) broken() (paths []string) {
	moved := map[string]bool{} // a folder that is swapped for another leaves the times of the files in it alone
	for folder := range s.folders {
		moved[folder] = nolink.ChangedSince(folder, s.at)
	}
	for path, was := range s.files {
		suspect := nolink.ChangedSince(path, s.at)
		for dir := filepath.Dir(path); !suspect && s.folders[dir]; dir = filepath.Dir(dir) {
			suspect = moved[dir]
		}
		if suspect && fingerprint(path) != was {
			paths = append(paths, s.relative(path))
		}
	}
	slices.Sort(paths)
	return paths
}
