package gocache

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"github.com/belay/belay/internal/base/nolink"
)

// OwnModules and OwnBuilds are where the go command keeps its caches in a home.
const (
	OwnModules = "go/pkg/mod"
	OwnBuilds  = ".cache/go-build"
)

// Bounds on the search of a project, which an agent may have written.
const (
	maxEntries = 5000
	maxDepth   = 2
	maxSumFile = 4 << 20
	maxModules = 20_000
)

// LinkModules links, into the module cache in home, each module that a go.sum in project names and shared has.
//
// A GOPROXY of file:// would be less work, but the go command skips it for private modules, and would take the
// newest cached version for the latest.
func LinkModules(home *os.Root, shared, project string) {
	linked := map[string]bool{}
	for _, file := range sumFiles(project) {
		text, _ := nolink.Read(file, maxSumFile) // the go command reports a file that is wrong
		for line := range strings.Lines(string(text)) {
			for _, name := range cacheEntries(line) {
				if !linked[name] && len(linked) < maxModules {
					linked[name] = true
					link(home, filepath.Join(shared, name), filepath.Join(OwnModules, name))
				}
			}
		}
	}
}

func sumFiles(project string) []string {
	files := []string{filepath.Join(project, "go.sum"), filepath.Join(project, "go.work.sum")}
	_ = nolink.Walk(project, maxEntries, func(path string, e fs.DirEntry) bool {
		depth := strings.Count(path[len(project):], "/")
		if e.Name() == "go.sum" && depth > 1 {
			files = append(files, path)
		}
		skipped := e.Name()[0] == '.' || slices.Contains([]string{"node_modules", "vendor", "testdata"}, e.Name())
		return depth <= maxDepth && !skipped
	})
	return files
}

// cacheEntries returns the paths in a module cache that a line of a go.sum stands for.
func cacheEntries(line string) []string {
	fields := strings.Fields(line)
	if len(fields) != 3 {
		return nil
	}
	version, onlyGoMod := strings.CutSuffix(fields[1], "/go.mod")
	path, pathErr := module.EscapePath(fields[0])
	version, versionErr := module.EscapeVersion(version)
	if pathErr != nil || versionErr != nil {
		return nil
	}
	download := filepath.Join("cache/download", path, "@v", version)
	if onlyGoMod {
		return []string{download + ".mod", download + ".info"}
	}
	return []string{download + ".zip", download + ".ziphash", path + "@" + version}
}

// link leaves alone what the agent has under that name, and removes a link whose target has gone. Where it fails,
// the go command downloads the module.
func link(home *os.Root, target, name string) {
	if _, err := os.Stat(target); err != nil {
		if old, _ := home.Readlink(name); old == target {
			_ = home.Remove(name)
		}
		return
	}
	if os.IsNotExist(home.Symlink(target, name)) && home.MkdirAll(filepath.Dir(name), 0o700) == nil {
		_ = home.Symlink(target, name)
	}
}
