// Package lazy puts off what a package would do at init. One binary is every
// process of belay, so each keeper and init would pay for it in time and memory.
package lazy

import (
	"regexp"
	"sync"
	"testing"
)

// Regexp is regexp.MustCompile at first use. In a test it compiles at once, so that a wrong pattern is found.
func Regexp(expr string) func() *regexp.Regexp {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
	if testing.Testing() {
		compiled()
	}
	return compiled
}
