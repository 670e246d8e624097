package git

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
)

// maxConfigs bounds the files that includes can lead to.
const maxConfigs = 32

// config is what a set of files says.
type config struct {
	home, gitDir string
	// files are all that were named, whether or not they exist or apply.
	files []string
	// applying are the settings that apply, lowest priority first.
	applying []entry
	// hookDirs holds every core.hooksPath, whether or not it applies.
	hookDirs []string
	// size is the total size of the files read, which may be at most maxText.
	size int64
	// mayRead, if set, is asked before each file is read.
	mayRead func(path string) bool
}

func (r repository) config(u User) *config { return r.filteredConfig(u, nil) }

// filteredConfig reads the user's config files, and those of the repository's files that mayRead allows.
func (r repository) filteredConfig(u User, mayRead func(path string) bool) *config {
	c := &config{home: u.Home, gitDir: r.gitDir}
	for _, path := range u.Configs {
		c.load(path, true)
	}
	c.mayRead = mayRead
	if r.gitDir != "" {
		c.load(r.common+"/config", true)
		c.load(r.gitDir+"/config.worktree", true)
	}
	return c
}

// partial reports whether a limit may have left something out.
func (c *config) partial() bool {
	return len(c.files) >= maxConfigs || len(c.hookDirs) >= maxConfigs || c.size >= maxText
}

func (c *config) last(key string) string {
	for _, e := range slices.Backward(c.applying) {
		if e.key == key {
			return e.value
		}
	}
	return ""
}

func (c *config) load(path string, inForce bool) {
	if c.partial() || c.mayRead != nil && !c.mayRead(path) {
		return
	}
	text := readStart(path, maxText-c.size)
	c.files = append(c.files, path)
	c.size += int64(len(text))
	for s := range settings(string(text)) {
		if isInclude(s.key) {
			c.load(fspath.From(filepath.Dir(path), expandHome(s.value, c.home)), inForce && c.holds(s, path))
			continue
		}
		if s.key == "core.hookspath" && len(c.hookDirs) < maxConfigs {
			c.hookDirs = append(c.hookDirs, expandHome(s.value, c.home))
		}
		if inForce {
			c.applying = append(c.applying, entry{setting: s, origin: origin{file: path, applies: always}})
		}
	}
}

// holds reports whether an include has no condition, or one that the git directory meets.
func (c *config) holds(include setting, file string) bool {
	_, text, _ := include.split()
	conditional := strings.HasPrefix(include.key, "includeif.")
	return !conditional || !c.partial() && parseCondition(text, file, c.home).holdsFor(c.gitDir)
}
