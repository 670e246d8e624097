package git

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
)

// The kinds of condition.
const (
	inGitDir        = "gitdir:"
	inGitDirAnyCase = "gitdir/i:"
	onBranch        = "onbranch:"
	hasRemote       = "hasconfig:remote.*.url:"
)

// A condition is that of an includeIf. Its kind is empty if belay does not know it.
type condition struct{ kind, pattern string }

// parseCondition reads a condition in a file. The result means the same in any file, and under any home.
func parseCondition(text, file, home string) condition {
	c := condition{pattern: text}
	for _, kind := range []string{inGitDir, inGitDirAnyCase, onBranch, hasRemote} {
		if pattern, ok := strings.CutPrefix(text, kind); ok {
			c = condition{kind, pattern}
		}
	}
	if !c.onGitDir() {
		return c
	}
	if rest, ok := strings.CutPrefix(c.pattern, "./"); ok {
		c.pattern = filepath.Dir(fspath.Real(file)) + "/" + rest
	} else if strings.HasPrefix(c.pattern, "~/") {
		c.pattern = expandHome(c.pattern, fspath.Real(home))
	} else if !filepath.IsAbs(c.pattern) {
		c.pattern = "**/" + c.pattern
	}
	if strings.HasSuffix(c.pattern, "/") {
		c.pattern += "**"
	}
	// Outside, git also tries the path by which the shell came. A sandbox starts in the real one.
	if dir := c.fixedDir(); dir != "" {
		c.pattern = fspath.Real(dir) + c.pattern[len(dir):]
	}
	return c
}

func (c condition) String() string { return c.kind + c.pattern }

func (c condition) onGitDir() bool { return c.kind == inGitDir || c.kind == inGitDirAnyCase }

// fixedDir returns the folder that the pattern names before its first wildcard, or "".
func (c condition) fixedDir() string {
	fixed := c.pattern
	if i := strings.IndexAny(fixed, `*?[\`); i >= 0 {
		fixed = fixed[:i]
	}
	return fixed[:max(strings.LastIndexByte(fixed, '/'), 0)]
}

// possibleIn reports whether the condition could hold for a repository in a view.
func (c condition) possibleIn(v spec.View) bool {
	dir := c.fixedDir()
	if c.kind != inGitDir || dir == "" {
		return true
	}
	return slices.ContainsFunc(slices.Concat(v.Read, v.Write), func(path string) bool {
		return fspath.Within(path, dir) || fspath.Within(dir, path)
	})
}

// holdsFor reports whether the condition is on the git directory, and matches this one.
func (c condition) holdsFor(gitDir string) bool {
	return gitDir != "" && c.onGitDir() && c.matches(gitDir)
}

var globs = strings.NewReplacer(
	`\*\*/`, `(.*/)?`, `\*\*`, `.*`, `\*`, `[^/]*`, `\?`, `[^/]`, `\[!`, `[^`, `\[\^`, `[^`, `\[`, `[`, `\]`, `]`,
)

func (c condition) matches(text string) bool {
	expression := "^" + globs.Replace(regexp.QuoteMeta(c.pattern)) + "$"
	if c.kind == inGitDirAnyCase {
		expression = "(?i)" + expression
	}
	ok, _ := regexp.MatchString(expression, text)
	return ok
}
