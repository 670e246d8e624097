package spec

import (
	"strconv"
	"strings"
)

// RuntimeNames are the values that are known only when a run starts, and that no caller can set.
var RuntimeNames = []string{"run_id", "generation", "state_dir"}

// Runtime returns what stands for one of RuntimeNames in a Spec's command,
// prompt or instructions. It holds NULs, so no text from a user can be one.
func Runtime(name string) string { return "\x00" + name + "\x00" }

// Expand fills the runtime's values in. An agent's state directory is its
// private home, since it can see nothing else of belay's.
func Expand(text, runID string, generation int, home string) string {
	return strings.NewReplacer(Runtime("run_id"), runID, Runtime("generation"), strconv.Itoa(generation), Runtime("state_dir"), home).Replace(text)
}
