package snapshot

import (
	"path"
	"slices"
	"strings"
)

// A rule is one line of an ignore file.
type rule struct {
	// parts are globs for the names of a path. Unless the rule is anchored, there is one, for the last name.
	parts                          []string
	anchored, negated, onlyFolders bool
}

// goGlob rewrites what git's globs have and those of package path lack.
var goGlob = strings.NewReplacer(
	`\\`, `\\`, `\[`, `\[`, "[!]", `[^\]`, "[!", "[^", "[]", `[\]`, "[-", `[\-`, `\-`, `\-`, "-]", `\-]`,
	"[:alnum:]", "a-zA-Z0-9", "[:alpha:]", "a-zA-Z", "[:digit:]", "0-9", "[:lower:]", "a-z", "[:upper:]", "A-Z",
	"[:space:]", " \t-\r", "[:blank:]", " \t", "[:xdigit:]", "0-9a-fA-F",
)

func parseRules(text string) (rules []rule) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		pattern := strings.TrimRight(line, " ")
		if strings.HasSuffix(pattern, `\`) && pattern != line {
			pattern += " "
		}
		if pattern == "" || pattern[0] == '#' {
			continue
		}
		var r rule
		pattern, r.negated = strings.CutPrefix(pattern, "!")
		pattern, r.onlyFolders = strings.CutSuffix(pattern, "/")
		r.anchored = strings.Contains(pattern, "/")
		r.parts = strings.Split(goGlob.Replace(strings.TrimPrefix(pattern, "/")), "/")
		if last := len(r.parts) - 1; r.anchored && r.parts[last] == "**" {
			r.parts = append(r.parts[:last], "*", "**") // what is inside, but not the folder itself
		}
		rules = append(rules, r)
	}
	return rules
}

// decide returns what the last rule that matches a path says. The path is from the folder of the rules.
func decide(rules []rule, name string, isFolder bool) (ignored, decided bool) {
	if len(rules) == 0 {
		return false, false
	}
	names := strings.Split(name, "/")
	for _, r := range slices.Backward(rules) {
		subject := names
		if !r.anchored {
			subject = names[len(names)-1:]
		}
		if (isFolder || !r.onlyFolders) && matchParts(r.parts, subject) {
			return !r.negated, true
		}
	}
	return false, false
}

// matchParts goes back only to the latest "**", so no pattern takes exponential time.
func matchParts(parts, names []string) bool {
	part, name := 0, 0
	retryPart, retryName := -1, 0
	for name < len(names) {
		switch {
		case part < len(parts) && parts[part] == "**":
			part++
			retryPart, retryName = part, name
		case part < len(parts) && matchName(parts[part], names[name]):
			part++
			name++
		case retryPart >= 0:
			retryName++
			part, name = retryPart, retryName
		default:
			return false
		}
	}
	return !slices.ContainsFunc(parts[part:], func(rest string) bool { return rest != "**" })
}

func matchName(glob, name string) bool {
	matched, _ := path.Match(glob, name)
	return matched
}
