package git

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
)

// homeFiles returns the files that give the agent the user's git settings. They become its global settings, so
// a repository's own settings still win.
func (u User) homeFiles(r repository, v spec.View) map[string]string {
	files := map[string]string{}
	identity := ""
	if r.gitDir != "" && !r.ownsWorkTree() && !v.Exposes(r.gitDir) {
		r = repository{}
	}
	c := r.filteredConfig(u, r.configFilter(v, u.Store))
	for _, key := range []string{"name", "email"} {
		if value := c.last("user." + key); value != "" {
			identity += fmt.Sprintf("\t%s = \"%s\"\n", key, quote.Replace(value))
		}
	}
	if identity != "" {
		files[".gitconfig"] = "[user]\n" + identity
	}
	if ignore := u.ignoredNames(); ignore != "" {
		files[".config/git/ignore"] = ignore
	}
	return files
}

// ignoredNames returns the text of the user's ignore file. A repository's config has no say in which file that is.
func (u User) ignoredNames() string {
	const maxIgnore = 64 << 10
	global := repository{}.config(u)
	named, _ := filepath.Abs(global.expand(cmp.Or(global.last("core.excludesfile"), u.Ignore)))
	links := map[string]string{}
	path, _ := fspath.Resolve(named, links)
	deciding := slices.Collect(maps.Keys(links))
	for _, file := range global.files {
		deciding = append(deciding, fspath.Real(file))
	}
	// An agent that has worked on the user's dotfiles could have pointed the setting or a link at a private file.
	name := strings.ToLower(filepath.Base(path))
	plausible := strings.Contains(name, "ignore") || strings.Contains(name, "exclude")
	if !plausible && slices.ContainsFunc(deciding, u.Store.everWritable) {
		return ""
	}
	return string(readStart(path, maxIgnore))
}
