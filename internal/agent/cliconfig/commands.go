package cliconfig

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/spec"
)

var (
	// pathWord matches a path in a command line, with the character before it. In quotes it may hold spaces.
	pathWord = lazy.Regexp(`"(?:\$HOME|\$\{HOME\})?/[^"$]*"|'/[^']*'|` +
		`(?:^|[\s=(;&|<>"'])(?:~|\$HOME|\$\{HOME\}|"\$HOME")?/[^\s"';&|()<>]*`)
	scriptName = lazy.Regexp(`\.(?:sh|bash|zsh|fish|py|[cm]?[jt]s|rb|pl|php|jar|lua|jq|awk)$`)
)

// isCommand reports whether a value is a command line, or a list of words.
func isCommand(v any) bool {
	list, isList := v.([]any)
	_, isText := v.(string)
	return isText || isList && len(list) > 0
}

// runnable filters a table with a command: a hook, a status line or a stdio MCP server. It returns nil if the
// command holds a secret, or needs a program that the agent cannot see. A hook that fails can hold up every prompt.
func (f filter) runnable(k key, table object) object {
	var words []string
	for _, v := range []any{table["command"], table["args"]} {
		if list, ok := v.([]any); ok {
			for _, word := range list {
				words = append(words, fmt.Sprint(word))
			}
		} else if v != nil {
			words = append(words, fmt.Sprint(v))
		}
	}
	if redact.CommandHoldsSecret(strings.Join(words, " ")) {
		f.drop(k, "its command holds a secret", "have the command read it from a variable")
		return nil
	}
	var hidden []string
	rewrite := func(v any) any {
		text, ok := v.(string)
		if !ok {
			return v
		}
		return f.rewritePaths(text, &hidden)
	}
	rest := maps.Clone(table)
	delete(rest, "command")
	delete(rest, "args")
	kept := f.table(k, rest)
	for _, name := range []string{"command", "args"} {
		if list, ok := table[name].([]any); ok {
			list = slices.Clone(list)
			for i := range list {
				list[i] = rewrite(list[i])
			}
			kept[name] = list
		} else if table[name] != nil {
			kept[name] = rewrite(table[name])
		}
	}
	if len(hidden) > 0 {
		f.drop(k, "it runs "+f.name(hidden[0])+", which the agent cannot see", f.readFix(hidden[0]))
		return nil
	}
	return kept
}

// rewritePaths makes the paths in a command work in the sandbox. It adds the programs that cannot to hidden.
func (f filter) rewritePaths(line string, hidden *[]string) string {
	rewrite := func(word string) string {
		path, ok := f.reach(word)
		if !ok {
			*hidden = append(*hidden, path)
		}
		return path
	}
	if filepath.IsAbs(line) && fspath.Exists(line) {
		return rewrite(line)
	}
	return pathWord().ReplaceAllStringFunc(line, func(match string) string {
		if last := match[len(match)-1]; last == '"' || last == '\'' {
			return match[:1] + rewrite(match[1:len(match)-1]) + match[:1]
		}
		start := strings.IndexAny(match, "~$/")
		if strings.HasPrefix(match[start:], `$HOME"`) {
			start--
		}
		return match[:start] + rewrite(match[start:])
	})
}

// reach returns the name by which the agent finds a path that a command names. It reports false for a program that
// is out of the agent's sight.
func (f filter) reach(word string) (string, bool) {
	path := f.expand(word, "/")
	info, err := os.Stat(path)
	isProgram := err == nil && isProgram(path, info)
	if inside := f.inHome(path); inside != "" && !f.isShared(inside) {
		if isProgram && !f.taken[inside] && !f.takeItem(path, inside, false) {
			return path, false
		}
		if !filepath.IsAbs(word) && path == filepath.Join(f.home, inside) {
			return word, true
		}
		return filepath.Join(f.homeInside, inside), true
	}
	if err != nil || spec.Under(path, []string{"/dev", "/proc"}) {
		return word, true
	}
	switch {
	case f.sees(path):
		return path, true
	case isProgram && f.agent == nil:
		return path, f.needProgram(path)
	case isProgram:
		return path, false
	case fspath.Within(path, f.home):
		f.leave(f.name(path), "a command in "+f.name(f.path)+" names it, and the agent cannot see it", f.readFix(path))
	}
	return word, true
}

func isProgram(path string, info fs.FileInfo) bool {
	return info.Mode().IsRegular() && (info.Mode()&0o100 != 0 || scriptName().MatchString(path))
}

func (r *reader) isShared(inside string) bool { return spec.Under(inside, r.profile.Config.Shared) }

// sees reports whether the agent can read a path. A survey assumes the system's folders, and the programs on PATH.
func (r *reader) sees(path string) bool {
	if r.agent != nil {
		return r.agent.View.Exposes(fspath.Real(path))
	}
	system := []string{"/usr", "/bin", "/sbin", "/lib", "/etc", "/opt", "/nix/store"}
	return spec.Under(fspath.Real(path), system) || r.isShared(r.inHome(path)) ||
		slices.Contains(filepath.SplitList(os.Getenv("PATH")), filepath.Dir(path))
}

// needProgram asks for a program, with the package that it belongs to. It reports false if that would show secrets.
func (r *reader) needProgram(path string) bool {
	if r.ledger.Check(path) != nil {
		return false
	}
	needed := path
	for dir := filepath.Dir(path); !r.isPrivate(fspath.Real(dir)) && dir != "/"; dir = filepath.Dir(dir) {
		has := func(name string) bool { return fspath.Exists(filepath.Join(dir, name)) }
		if slices.ContainsFunc([]string{"package.json", "pyproject.toml", "pyvenv.cfg"}, has) {
			needed = dir
			break
		}
	}
	if r.isPrivate(fspath.Real(needed)) || holdsSecretFile(needed) {
		return false
	}
	addNew(&r.found.Paths, r.name(needed))
	return true
}

// needFolder asks for a folder that a setting names, or notes that the agent cannot see it.
func (f filter) needFolder(path string) {
	if !filepath.IsAbs(path) || !fspath.Exists(path) || f.sees(path) || f.isShared(f.inHome(path)) {
		return
	}
	real, _, ok := f.locate(path)
	if ok && f.agent == nil && !holdsSecretFile(real) {
		addNew(&f.found.Paths, f.name(path))
	} else if ok {
		f.leave(f.name(path), f.name(f.path)+" names it, and the agent cannot see it", f.readFix(path))
	}
}
