package check

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
)

var (
	makefiles   = []string{"Makefile", "makefile", "GNUmakefile"}
	packageFile = []string{"package.json"}
	// taskFiles has, for each program that runs a task by name, the files that say what the task is.
	taskFiles = map[string][]string{
		"make": makefiles, "gmake": makefiles,
		"npm": packageFile, "pnpm": packageFile, "yarn": packageFile, "bun": packageFile,
		"just": {"justfile", "Justfile", ".justfile"},
		"task": {"Taskfile.yml", "Taskfile.yaml"},
		"rake": {"Rakefile"},
		"tox":  {"tox.ini", "tox.toml"},
		"nox":  {"noxfile.py"},
	}
	// movers are followed by the folder that a program works in.
	movers = []string{"cd", "pushd", "-C", "--directory", "--prefix", "--dir", "--cwd"}
)

// Named returns those of some paths that a command names, when it is run in dir: by name, by a glob, by their folder,
// or as the Makefile of make. All paths are absolute. It reads the command as words, and errs towards too many.
func Named(command, dir string, paths []string) []string {
	words := strings.FieldsFunc(command, func(c rune) bool { return strings.ContainsRune(" \t\r\n;&|()<>=\"'`", c) })
	for _, quote := range []string{`"`, "'"} { // a name in quotes may hold spaces
		for i, part := range strings.Split(command, quote) {
			if i%2 == 1 {
				words = append(words, part)
			}
		}
	}
	dirs := []string{dir}
	var names []string
	for i, word := range words {
		if i > 0 && slices.Contains(movers, words[i-1]) {
			dirs = append(dirs, fspath.From(dir, word), fspath.From(dirs[len(dirs)-1], word))
		} else {
			names = append(append(names, word), taskFiles[filepath.Base(word)]...)
		}
	}
	slices.Sort(dirs)
	var patterns []string
	for _, base := range slices.Compact(dirs) {
		for _, name := range names {
			if pattern := fspath.From(base, name); !fspath.Within(base, pattern) { // "." names nothing in particular
				patterns = append(patterns, pattern)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool {
			matched, _ := filepath.Match(pattern, path)
			return matched || fspath.Within(path, pattern)
		})
	})
}
