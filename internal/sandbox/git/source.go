package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/spec"
)

// This file reads what a clone takes from the operator's repository.

// namedOutput runs git as Output does, but lets it read the repository's refs.
func (r *Repo) namedOutput(ctx context.Context, args ...string) (string, error) {
	dir, err := r.withRefs()
	if err != nil {
		return "", err
	}
	out, err := r.Capture(ctx, Call{Args: args, Env: []string{"GIT_DIR=" + dir}})
	return strings.TrimSuffix(out, "\n"), err
}

// FindCommit returns the commit that a revision names, such as main, v1.2, origin/next or HEAD~2.
func (r *Repo) FindCommit(ctx context.Context, revision string) (string, error) {
	commit, err := r.namedOutput(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}")
	if ExitCode(err) > 0 || err == nil && !IsObjectName(commit) {
		return "", fmt.Errorf("%.100q names no commit in %s", revision, r.Top)
	}
	return commit, err
}

// A NamedRef is a ref with its object. Target is set if it is symbolic.
type NamedRef struct{ Name, Object, Target string }

// PublicRefs lists the branches, tags and remote-tracking branches.
func (r *Repo) PublicRefs(ctx context.Context) (refs []NamedRef, err error) {
	const format = "--format=%(refname) %(objectname) %(symref)"
	out, err := r.namedOutput(ctx, "for-each-ref", format, "refs/heads", "refs/tags", "refs/remotes")
	for text := range strings.Lines(out) {
		if f := strings.Split(strings.TrimSuffix(text, "\n"), " "); len(f) == 3 && CheckRef(f[0]) == nil {
			refs = append(refs, NamedRef{Name: f[0], Object: f[1], Target: f[2]})
		}
	}
	return refs, err
}

// ChangedTracked lists the tracked files that differ from the head, staged or not. It leaves out those with a
// filter, which belay does not run.
func (r *Repo) ChangedTracked(ctx context.Context) ([]string, error) {
	return r.status(ctx, r.Head, "--untracked-files=no", "--", ":(attr:!filter)")
}

// ObjectFolders returns the real paths of the repository's folder of objects and of its alternates, at any depth.
func (r *Repo) ObjectFolders() []string {
	folders := []string{fspath.Real(r.Common + "/objects")}
	for i := 0; i < len(folders) && i < maxConfigs; i++ {
		if i > 0 && r.store.everWritable(folders[i]) {
			continue // Open has vetted only the repository's own list
		}
		for _, dir := range (repository{common: filepath.Dir(folders[i])}).objectStores()[1:] {
			if dir = fspath.Real(dir); !slices.Contains(folders, dir) {
				folders = append(folders, dir)
			}
		}
	}
	return folders
}

// A LocalConfig is a repository's own config, without the user's or the system's.
type LocalConfig struct {
	config *config
	repo   repository
}

// LocalConfig reads the repository's config. It follows only the includes that the operator wrote.
func (r *Repo) LocalConfig() LocalConfig {
	home, _ := os.UserHomeDir() // with none, an include from the home is left out
	repo := r.repository()
	trusted := repo.configFilter(spec.View{}, r.store)
	mayRead := func(path string) bool { return fspath.Within(fspath.Real(path), r.Common) || trusted(path) }
	return LocalConfig{config: repo.filteredConfig(User{Home: home}, mayRead), repo: repo}
}

// Get returns the value of a key, which must be spelled as `git config --list` does.
func (l LocalConfig) Get(key string) string { return l.config.last(key) }

// On reports whether a key is set to true.
func (l LocalConfig) On(key string) bool { return setting{value: l.Get(key)}.on() }

// ForCheckout returns the variables that give git the settings which shape a checkout, and name no program.
func (l LocalConfig) ForCheckout() []string {
	all := []setting{{key: "checkout.workers", value: "0"}}
	for _, key := range []string{"core.autocrlf", "core.eol", "core.sparsecheckout", "core.sparsecheckoutcone"} {
		if value := l.Get(key); value != "" {
			all = append(all, setting{key: key, value: value})
		}
	}
	return asVariables(all)
}

// ofOneRepository are the keys that describe where a repository keeps its files.
var ofOneRepository = []string{"core.bare", "core.worktree", "core.repositoryformatversion", "lfs.storage"}

// ForClone returns the text of the config for a clone, with no credential. inside gives the path in the clone for
// one in the repository. workTree is set for a git directory that does not lie in its work tree.
func (l LocalConfig) ForClone(inside func(string) string, workTree string) string {
	all := []setting{{key: "core.repositoryformatversion", value: "0"}, {key: "core.bare", value: "false"}}
	// The index is made outside the sandbox, where the files have another owner. Git would read them all again.
	all = append(all, setting{key: "core.checkstat", value: "minimal"})
	if workTree != "" {
		all = append(all, setting{key: "core.worktree", value: workTree})
	}
	for _, key := range []string{"extensions.objectformat", "extensions.partialclone"} {
		if value := l.Get(key); value != "" {
			all[0].value = "1"
			all = append(all, setting{key: key, value: value})
		}
	}
	for _, e := range l.config.applying {
		s := e.setting
		section, subsection, name := s.split()
		how := s.treatment()
		if (section == "remote" || section == "submodule" || section == "lfs") && strings.HasSuffix(name, "url") {
			how = setting{key: s.key}.treatment()
			s.value = l.portableURL(s.value)
		}
		ofAgent := section == "branch" && strings.HasPrefix(subsection, spec.BranchPrefix)
		if how == secret || how == outsideOnly || ofAgent || slices.Contains(ofOneRepository, s.key) {
			continue
		}
		if how != asText {
			s.value = inside(expandHome(s.value, l.config.home))
		}
		all = append(all, s)
	}
	return formatConfig(all)
}

// portableURL takes the login and the query out of an HTTP address, and makes a relative path absolute.
func (l LocalConfig) portableURL(text string) string {
	if scheme, rest, ok := strings.Cut(text, "://"); ok && strings.Contains(scheme, "http") {
		rest, _, _ = strings.Cut(rest, "?")
		host, _, _ := strings.Cut(rest, "/")
		return scheme + "://" + rest[strings.LastIndexByte(host, '@')+1:]
	}
	if strings.HasPrefix(text, "../") || strings.HasPrefix(text, "./") {
		return filepath.Join(l.repo.top, text)
	}
	return text
}

// A Submodule is an entry of .gitmodules.
type Submodule struct{ Name, Path string }

// ListedSubmodules reads the .gitmodules of a work tree. It leaves out a name or a path that would lead elsewhere,
// and a name that lies inside another.
func ListedSubmodules(top string) (all []Submodule) {
	text, _ := nolink.Read(top+"/.gitmodules", maxText) // most work trees have none
	plain := func(path string) bool { return filepath.IsLocal(path) && filepath.Clean(path) == path && path != "." }
	for s := range settings(string(text)) {
		section, name, key := s.split()
		clashes := func(other Submodule) bool {
			return fspath.Within(name, other.Name) || fspath.Within(other.Name, name) || other.Path == s.value
		}
		isPath := section == "submodule" && key == "path" && plain(name) && plain(s.value)
		if isPath && len(all) < maxSubmodules && !slices.ContainsFunc(all, clashes) {
			all = append(all, Submodule{Name: name, Path: s.value})
		}
	}
	return all
}
