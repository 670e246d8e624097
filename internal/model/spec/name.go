package spec

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/base/hint"
)

// maxName leaves room for a generation and a nonce in a pane's 64-byte id.
const maxName = 40

// CheckName refuses a name that a file system or a substrate could misread.
func CheckName(name string) error {
	odd := func(c rune) bool {
		return c != '-' && c != '_' && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9')
	}
	if name == "" || len(name) > maxName || name[0] == '-' || strings.ContainsFunc(name, odd) {
		return hint.With(fmt.Errorf("cannot use %.60q as an agent's name", name),
			"a name is 1 to %d ASCII letters, digits, '-' and '_', such as dev-1", maxName)
	}
	return nil
}
