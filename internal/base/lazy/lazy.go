// Package lazy puts off what a package would do at init. One binary is every
// process of belay, so each keeper and init would pay for it in time and memory.
package lazy

import (
	"regexp"
	"sync"
)

// patterns has the text of every Regexp.
var patterns []string

// Regexp is regexp.MustCompile at first use. Call it only to set a package's variable.
func Regexp(expr string) func() *regexp.Regexp {
	patterns = append(patterns, expr)
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// Patterns returns the text of every Regexp in the program, so that a test can find one that does not compile.
func Patterns() []string { return patterns }
