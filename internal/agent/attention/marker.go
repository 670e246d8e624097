package attention

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/lazy"
)

// A marker starts a line, after any bullet or emphasis, and stands alone or before punctuation.
var marker = lazy.Regexp(`^[\s\pS\pP]*?` +
	`(QA[ _]COMPLETE|DEV_COMPLETE_QA_PENDING|[Ii]mplementation complete|[Rr]eady for QA|BLOCKED|SPEC-AMENDMENT)` +
	`(\s*$|\s*[^\s\w])`)

// lastLines is how near the end of an answer a marker must be.
const lastLines = 4

// CountMarkers counts the lines of a text that look like a marker.
func CountMarkers(text string) (n int) {
	for line := range strings.Lines(text) {
		if marker().MatchString(line) {
			n++
		}
	}
	return n
}

// promptEcho matches the start of a line on which a harness or a shell echoes a prompt.
var promptEcho = lazy.Regexp(`^\s*(?:[❯›$]|[\w.-]*>+|[\w.@:~/-]+[$#]) `)

// contextLines is how many lines, ending with a marker, are hashed to tell that marker from another.
const contextLines = 8

// A sighting is a marker at the end of a transcript.
type sighting struct {
	marker string
	// context is a digest of the lines that end with the marker. below counts the lines after it.
	context string
	below   int
}

func findMarker(transcript string) sighting {
	lines := slices.DeleteFunc(strings.Split(transcript, "\n"), func(l string) bool { return strings.TrimSpace(l) == "" })
	for i := len(lines) - 1; i >= max(0, len(lines)-lastLines) && !promptEcho().MatchString(lines[i]); i-- {
		if found := marker().FindStringSubmatch(lines[i]); found != nil {
			sum := sha256.Sum256([]byte(strings.Join(lines[max(0, i+1-contextLines):i+1], "\n")))
			return sighting{found[1], fmt.Sprintf("%x", sum[:4]), len(lines) - 1 - i}
		}
	}
	return sighting{}
}

// Standing identifies the marker that ends a transcript. It is empty if none does.
func Standing(transcript string) string {
	if s := findMarker(transcript); s.marker != "" {
		return fmt.Sprint(s.context, " ", s.below)
	}
	return ""
}

// lastMarker returns the marker that ends a transcript. It returns "" if the marker may be an echo, because the
// last prompt quoted as many markers as the transcript shows. It also returns "" for the marker that was
// already standing before that prompt, and has only scrolled up.
func lastMarker(transcript string, quoted int, standing string) string {
	var old sighting
	_, _ = fmt.Sscan(standing, &old.context, &old.below)
	s := findMarker(transcript)
	if CountMarkers(transcript) <= quoted || s.context == old.context && s.below > old.below {
		return ""
	}
	return s.marker
}
