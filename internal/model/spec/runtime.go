package spec

import (
	"strconv"
	"strings"
)

// RuntimeNames are the values that are known only when a run starts, and that no caller can set.
var RuntimeNames = []string{"run_id", "generation", "state_dir"}

// Runtime returns the placeholder for one of RuntimeNames in a Request's command, prompt or instructions. The
// placeholder holds NULs, so no text from a user can be mistaken for it.
func Runtime(name string) string { return "\x00" + name + "\x00" }

// Expand replaces the placeholders that Runtime returns. An agent's state directory is its private home, since
// it can see no other part of belay's state.
func Expand(text, runID string, generation int, home string) string {
	return strings.NewReplacer(
		Runtime("run_id"), runID,
		Runtime("generation"), strconv.Itoa(generation),
		Runtime("state_dir"), home,
	).Replace(text)
}
