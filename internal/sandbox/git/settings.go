package git

import (
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/lazy"
)

// NamedBy returns the files that a config includes, and its folders of hooks. text and path are those of the
// config, which belongs to the work tree at top. NamedBy reads no file.
func NamedBy(text, path, top string) (includes, hookDirs []string) {
	if !strings.Contains(strings.ToLower(text), "path") {
		return nil, nil
	}
	for s := range settings(text) {
		key, value := s.key, s.value
		switch {
		case value == "" || len(includes)+len(hookDirs) >= maxConfigs:
		case isInclude(key):
			includes = append(includes, fspath.From(filepath.Dir(path), value))
		case key == "core.hookspath":
			hookDirs = append(hookDirs, fspath.From(top, value))
		}
	}
	return includes, hookDirs
}

func isInclude(key string) bool {
	return key == "include.path" || strings.HasPrefix(key, "includeif.") && strings.HasSuffix(key, ".path")
}

var (
	soundHead    = lazy.Regexp(`^(ref: refs/\S+|[0-9a-f]{40}|[0-9a-f]{64})\n?$`)
	onlyComments = lazy.Regexp(`^(#.*\n|\n)*$`)
)

// Inert reports whether one of git's files, with this text, is as ordinary use of git or of belay leaves it,
// and makes git run nothing. An invalid HEAD is not inert: it sends git to look for another repository.
func Inert(path, text string) bool {
	switch filepath.Base(path) {
	case "HEAD":
		return soundHead().MatchString(text)
	case "exclude":
		return onlyComments().MatchString(text)
	}
	return harmless(path, text)
}
