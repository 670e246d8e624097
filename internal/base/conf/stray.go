package conf

import (
	"bytes"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/belay/belay/internal/base/textfile"
)

// Cause explains the decoder's error in a TOML text. It names a character, such as a curly quote, that is to blame.
func Cause(text []byte, wrong *toml.DecodeError) string {
	line, column := wrong.Position()
	offset := min(textfile.Offset(text, line, column), len(text))
	why := strings.TrimPrefix(wrong.Error(), "toml: ")
	// A text that a curly quote was meant to close runs on to the end of its line.
	if strings.Contains(why, "new lines") || strings.Contains(why, "terminated") {
		start := textfile.Offset(text, line, 1)
		content, _, _ := bytes.Cut(text[start:], []byte("\n"))
		if i := bytes.LastIndexAny(content, "“”‘’"); i >= 0 {
			offset = start + i
		}
	}
	if stray := textfile.Stray(text, offset); stray != "" {
		return stray
	}
	return why
}
