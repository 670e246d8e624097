package git

import (
	"cmp"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/belay/belay/internal/base/lazy"
)

// maxConfigs bounds the files that includes can lead to.
const maxConfigs = 32

// User says where an operator's own git settings are.
type User struct {
	Home string
	// Configs are the config files of the system and the user, lowest priority first.
	Configs []string
	// Ignore is the file of ignored names that git uses if none is set.
	Ignore string
	// Store tells what the operator put in a repository from what an agent did.
	Store Store
}

// Operator finds the caller's settings as git would.
func Operator(home string) User {
	xdg := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home+"/.config"), "git")
	system := cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig")
	u := User{Home: home, Configs: []string{system}, Ignore: xdg + "/ignore"}
	if global := os.Getenv("GIT_CONFIG_GLOBAL"); global != "" {
		u.Configs = append(u.Configs, global)
	} else {
		u.Configs = append(u.Configs, xdg+"/config", home+"/.gitconfig")
	}
	return u
}

// config is what a set of files says.
type config struct {
	home, gitDir string
	// files are all that were named, whether or not they exist or apply.
	files []string
	// values are the settings that apply, lowest priority first.
	values map[string][]string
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
	c := &config{home: u.Home, gitDir: r.gitDir, values: map[string][]string{}}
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
	if all := c.values[key]; len(all) > 0 {
		return all[len(all)-1]
	}
	return ""
}

func (c *config) expand(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return c.home + "/" + rest
	}
	return path
}

func (c *config) load(path string, inForce bool) {
	if c.partial() || c.mayRead != nil && !c.mayRead(path) {
		return
	}
	text := readStart(path, maxText-c.size)
	c.files = append(c.files, path)
	c.size += int64(len(text))
	for key, value := range settings(string(text)) {
		condition, conditional := strings.CutPrefix(key, "includeif.")
		switch {
		case isInclude(key):
			included := resolveFrom(filepath.Dir(path), c.expand(value))
			applies := inForce && (!conditional || c.holds(strings.TrimSuffix(condition, ".path"), path))
			c.load(included, applies)
		case key == "core.hookspath" && len(c.hookDirs) < maxConfigs:
			c.hookDirs = append(c.hookDirs, c.expand(value))
		case inForce:
			c.values[key] = append(c.values[key], value)
		}
	}
}

var globs = strings.NewReplacer(`\*\*/`, `(.*/)?`, `\*\*`, `.*`, `\*`, `[^/]*`, `\?`, `[^/]`)

// holds evaluates an includeIf condition on the git directory. Any other kind of condition is false.
func (c *config) holds(condition, file string) bool {
	kind, pattern, _ := strings.Cut(condition, ":")
	flags, known := map[string]string{"gitdir": "", "gitdir/i": "(?i)"}[kind]
	if !known || c.partial() {
		return false
	}
	if rest, ok := strings.CutPrefix(pattern, "./"); ok {
		pattern = filepath.Dir(file) + "/" + rest
	} else {
		pattern = c.expand(pattern)
		if !filepath.IsAbs(pattern) {
			pattern = "**/" + pattern
		}
	}
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	ok, _ := regexp.MatchString(flags+"^"+globs.Replace(regexp.QuoteMeta(pattern))+"$", c.gitDir)
	return ok
}

var (
	// statement is a section's header, a name with its value, or a line to skip.
	statement = lazy.Regexp(`^\s*(?:` +
		`\[([\w.-]+)(?:\s+"((?:[^"\\\n]|\\.)*)")?\]` +
		`|([A-Za-z][\w-]*)[ \t]*=[ \t]*((?:"(?:[^"\\\n]|\\[\s\S])*"|\\[\s\S]|[^"\\\n#;])*)` +
		`|.+)`)
	unquote = strings.NewReplacer("\\\n", "", `\\`, `\`, `\"`, `"`, `\n`, "\n", `\t`, "\t", `\b`, "\b", `"`, "")
	quote   = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
)

// settings yields a config file's keys, spelled as `git config --list` does, and their values.
func settings(text string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		text := strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
		section := ""
		for m := statement().FindStringSubmatch(text); m != nil; m = statement().FindStringSubmatch(text) {
			text = text[len(m[0]):]
			if m[1] != "" {
				section = strings.ToLower(m[1]) + "."
				if m[2] != "" {
					section += unquote.Replace(m[2]) + "."
				}
			} else if m[3] != "" && !yield(section+strings.ToLower(m[3]), unquote.Replace(strings.TrimRight(m[4], " \t"))) {
				return
			}
		}
	}
}
