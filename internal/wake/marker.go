package wake

import (
	"regexp"
	"slices"
	"strings"
)

// A marker starts a line, after any bullet or emphasis, and stands alone or before punctuation.
var marker = regexp.MustCompile(`^[\s\pS\pP]*?(QA[ _]COMPLETE|DEV_COMPLETE_QA_PENDING|[Ii]mplementation complete|[Rr]eady for QA|BLOCKED|SPEC-AMENDMENT)(\s*$|\s*[^\s\w])`)

// lastLines is how near the end of an answer a marker must be.
const lastLines = 4

// CountMarkers counts the lines of a text that read as a marker.
func CountMarkers(text string) (n int) {
	for line := range strings.Lines(text) {
		if marker.MatchString(line) {
			n++
		}
	}
	return n
}

// promptEcho starts the line on which a harness shows a prompt that it took.
var promptEcho = regexp.MustCompile(`^\s*[>❯›] `)

// lastMarker returns the marker that ends a transcript, unless the last prompt
// had as many as the transcript, and so may be all that shows them.
func lastMarker(transcript string, quoted int) string {
	lines := slices.DeleteFunc(strings.Split(transcript, "\n"), func(l string) bool { return strings.TrimSpace(l) == "" })
	if CountMarkers(transcript) <= quoted {
		return ""
	}
	for _, line := range slices.Backward(lines[max(0, len(lines)-lastLines):]) {
		if promptEcho.MatchString(line) {
			break
		}
		if found := marker.FindStringSubmatch(line); found != nil {
			return found[1]
		}
	}
	return ""
}
