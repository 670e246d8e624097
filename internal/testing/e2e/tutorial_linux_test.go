package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// TestGettingStarted runs the tutorial's sh blocks in one shell, as a reader would type them. Each line of a text
// block must begin a line that the sh block before it printed.
func TestGettingStarted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	page, err := os.ReadFile("../../../docs/getting-started.md")
	w.must(err)
	keyless, _, found := strings.Cut(string(page), "\n## Use a real agent\n")
	if !found {
		t.Fatal("cannot find where the part that needs a key begins")
	}

	const separator = "=== end of block ==="
	var script strings.Builder
	var commands []string
	shown := map[int]string{} // the output that the page shows, by index in commands
	for _, block := range regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$").FindAllStringSubmatch(keyless, -1) {
		switch language, text := block[1], block[2]; language {
		case "sh":
			commands = append(commands, text)
			script.WriteString(text + "echo '" + separator + "'\n")
		case "text":
			shown[len(commands)-1] += text
		default:
			t.Fatalf("a block is neither sh nor text, so nothing checks it:\n%s", text)
		}
	}
	if len(shown) == 0 {
		t.Fatal("the page shows no output to check")
	}

	printed := strings.Split(w.sh(script.String()), separator)
	for i, want := range shown {
		for line := range strings.Lines(want) {
			if !strings.Contains("\n"+printed[i], "\n"+strings.TrimSpace(line)) {
				t.Errorf("the page shows %q after:\n%sbut that printed:\n%s", line, commands[i], printed[i])
			}
		}
	}
	w.checkNothingRuns()
}
