package typist

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/hint"
)

// checkTabs refuses a tab where it would be the Tab key, which a line editor takes for completion.
func checkTabs(text string, m Modes) error {
	if i := strings.IndexByte(text, '\t'); i >= 0 && m.Raw && !m.Paste {
		err := fmt.Errorf("the prompt has a tab on line %d, and the agent reads keys with no bracketed paste, "+
			"so it could take that for the Tab key", 1+strings.Count(text[:i], "\n"))
		return hint.With(err, "use spaces"+harness.RawAdvice)
	}
	return nil
}

// Encode returns the bytes that type text, without the Enter.
func Encode(text string, m Modes) (string, error) {
	if m.Paste {
		text = harness.PasteStart + text + harness.PasteEnd
	} else {
		text = strings.TrimSuffix(text, "\n") // the Enter ends the last line
	}
	for line := range strings.SplitSeq(text, "\n") {
		if m.Canonical && len(line) > harness.MaxCanonicalLine {
			err := fmt.Errorf("a line has %d bytes, and the agent's terminal is in canonical mode, "+
				"which would cut it at %d", len(line), harness.MaxCanonicalLine)
			return "", hint.With(err, "break the line, or pass the text in a file")
		}
	}
	return text, nil
}
