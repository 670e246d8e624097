package scrub

import (
	"fmt"
	"strings"
)

// Some names the first few entries of a list on one line, and counts the rest.
func Some(all []string, few int) string {
	text := Line(strings.Join(all[:min(len(all), few)], ", "), 200*few)
	if len(all) > few {
		text += fmt.Sprintf(" and %d more", len(all)-few)
	}
	return text
}
