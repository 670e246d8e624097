package toolchain

import (
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/store/trust"
)

const (
	// minCached is the fewest entries for which a folder is cached. A smaller one is read anew at each launch, so
	// that an edit to a script in it counts at once.
	minCached = 32
	// settled is how old a folder's last change must be for its stamp to show the next one.
	settled = 2 * time.Second
)

// A folderCache remembers which entries of a folder told something that those before them did not. It holds only
// their names. They are read and judged again at each launch, so nothing is trusted for being in the cache.
type folderCache struct {
	// file is empty if nothing may be cached.
	file, stamp string
}

type cacheEntry struct {
	Stamp string   `json:"stamp"`
	Names []string `json:"names"`
}

func (f *Finder) cacheFor(dir string, info fs.FileInfo) folderCache {
	folder := f.ledger.Folder("programs")
	if !filepath.IsAbs(folder) || time.Since(info.ModTime()) < settled {
		return folderCache{}
	}
	return folderCache{file: filepath.Join(folder, trust.Key(dir)), stamp: nolink.Stamp(dir)}
}

func (c folderCache) load() (names []string, ok bool) {
	var entry cacheEntry
	if c.file == "" || atomicfile.ReadJSON(c.file, &entry) != nil || entry.Stamp != c.stamp {
		return nil, false
	}
	return entry.Names, true
}

// store does nothing until a launch has made the ledger's folder. A failure costs only time.
func (c folderCache) store(names []string) {
	if c.file != "" {
		_ = os.Mkdir(filepath.Dir(c.file), 0o700)
		_ = atomicfile.WriteJSON(c.file, cacheEntry{Stamp: c.stamp, Names: names})
	}
}
