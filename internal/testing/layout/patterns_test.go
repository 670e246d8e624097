package layout

import (
	"regexp"
	"testing"

	_ "github.com/belay/belay/internal/app/cli" // it links every package of the binary
	"github.com/belay/belay/internal/base/lazy"
)

func TestEveryLazyPatternCompiles(t *testing.T) {
	if len(lazy.Patterns()) == 0 {
		t.Fatal("no pattern is linked")
	}
	for _, pattern := range lazy.Patterns() {
		if _, err := regexp.Compile(pattern); err != nil {
			t.Error(err)
		}
	}
}
