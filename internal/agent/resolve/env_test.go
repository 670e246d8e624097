package resolve

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/store/statedir"
)

// No process can be given such a variable, so it can only come from a file or through the client.
func TestAVariableOverTheKernelsLimitIsRefused(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for size, refused := range map[int]bool{20 << 10: false, 200 << 10: true} {
		spec := Spec{Name: "a", Command: []string{"cat"}, Dir: t.TempDir(), Env: []string{"BIG=" + strings.Repeat("x", size)}}
		_, secrets, err := Capture(spec, statedir.Dir(t.TempDir()))
		if refused && (err == nil || !strings.Contains(err.Error(), "BIG: Linux limits a variable to 128 KB")) || !refused && len(secrets.Agent["BIG"]) != size {
			t.Errorf("%d bytes: %.200v", size, err)
		}
	}
}
