package spec

import (
	"path/filepath"
	"slices"
	"strings"
)

// AnyDepth is the part of a HidePattern that stands for any number of folders.
const AnyDepth = "**"

// A HidePattern is an entry of a policy's sandbox.hide. Each start of the agent looks for what it matches.
type HidePattern struct {
	// Entry is as the policy has it.
	Entry string `json:"entry"`
	// Dir is a real path, and Parts are the names or globs that lead on from there.
	Dir   string   `json:"dir"`
	Parts []string `json:"parts"`
}

// Covers reports whether a path is one that the pattern matches, or lies in one.
func (p HidePattern) Covers(path string) bool {
	rest, inside := strings.CutPrefix(path, strings.TrimSuffix(p.Dir, "/")+"/")
	return inside && covers(p.Parts, strings.Split(rest, "/"))
}

func covers(parts, names []string) bool {
	// states are the positions in parts that the names so far can have led to.
	states := Advance(parts, nil, "")
	for _, name := range names {
		states = Advance(parts, states, name)
		if slices.Contains(states, len(parts)) {
			return true
		}
	}
	return false
}

// Advance matches one more name of a path. It takes the positions in parts that the path so far can have reached,
// and returns those after the name. The position len(parts) is a match. With no name, it returns the first positions.
func Advance(parts []string, states []int, name string) (next []int) {
	reach := func(i int) {
		for ; !slices.Contains(next, i); i++ {
			next = append(next, i)
			if i == len(parts) || parts[i] != AnyDepth {
				return
			}
		}
	}
	if name == "" {
		reach(0)
	}
	for _, i := range states {
		switch {
		case i == len(parts):
		case parts[i] == AnyDepth:
			if name != ".git" && name != "node_modules" { // they are large, and hold nobody's secrets
				reach(i)
			}
		case matchesName(parts[i], name) || i == len(parts)-1 && isEditorsCopy(parts[i], name):
			reach(i + 1)
		}
	}
	return next
}

// matchesName takes a part both as a glob and as it stands, since "[id]" is a common name for a folder.
func matchesName(part, name string) bool {
	matched, _ := filepath.Match(part, name)
	return matched || part == name
}

// isEditorsCopy reports whether a name is that of an editor's backup or swap file for a file that matches.
func isEditorsCopy(part, name string) bool {
	if original, ok := strings.CutSuffix(name, "~"); ok {
		return matchesName(part, original)
	}
	if strings.HasPrefix(name, "#") {
		return matchesName(part, strings.Trim(name, "#"))
	}
	ending := filepath.Ext(name)
	original := strings.TrimSuffix(name, ending)
	isSwap := ending == ".swp" || ending == ".swo"
	return isSwap && (matchesName(part, original) || matchesName(part, strings.TrimPrefix(original, ".")))
}

// HiddenBy returns the entry of sandbox.hide that covers a path, or "".
func (v View) HiddenBy(path string) string {
	for _, p := range v.HidePatterns {
		if p.Covers(path) {
			return p.Entry
		}
	}
	return ""
}

// Hidden is the reason for what an entry of sandbox.hide leaves out.
const Hidden = "the policy hides it"
