// Package spell finds the word that someone probably meant.
package spell

import (
	"slices"
	"strings"
)

// Nearest returns the known word that takes the fewest edits to reach. known must not be empty.
func Nearest(word string, known []string) string {
	word = word[:min(len(word), 100)]
	return slices.MinFunc(known, func(a, b string) int { return distance(word, a) - distance(word, b) })
}

// Close returns the nearest known words, if word could be a typo for them or their beginning.
func Close(word string, known []string) []string {
	word = word[:min(len(word), 100)]
	mostEdits := min(2, len(word)/2)
	var nearest []string
	for _, candidate := range known {
		edits := distance(word, candidate)
		if len(word) >= 3 && strings.HasPrefix(candidate, word) {
			edits = min(edits, 1)
		}
		if edits < mostEdits {
			mostEdits = edits
			nearest = nil
		}
		if edits == mostEdits {
			nearest = append(nearest, candidate)
		}
	}
	return nearest
}

func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
