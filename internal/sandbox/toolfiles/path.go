package toolfiles

import "strings"

// IsToolFile reports whether a path, relative to the top of a project, is one that the user's tools execute or obey.
// It goes by the name alone.
func IsToolFile(path string) bool {
	var m match
	for name := range strings.SplitSeq(path, "/") {
		m = m.below(name)
	}
	return m.kind != ""
}
