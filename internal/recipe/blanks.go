package recipe

import (
	"maps"
	"slices"

	"github.com/belay/belay/internal/scrub"
)

// shortestSecret keeps a value such as "1" or "true" from being blanked everywhere.
const shortestSecret = 8

// Redact blanks the values of the agent's variables in what it printed, before that is stored.
func (s Secrets) Redact(text string) string { return scrub.NewBlanker(s.Blanks()).All(text) }

// Blanks maps each of those values to what stands in its place. Of two variables with one value,
// the first in the alphabet gives its name.
func (s Secrets) Blanks() map[string]string {
	blanks := map[string]string{}
	all := s.All()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		value := all[name]
		if blanks[value] == "" && couldBeSecret(name, value) {
			blanks[value] = "[$" + name + "]"
		}
	}
	return blanks
}

func couldBeSecret(name, value string) bool {
	if len(value) < shortestSecret || slices.Contains(ordinary, name) || isManagerVariable(name) {
		return false
	}
	return !scrub.Setting(name, value)
}
