// Package textfile says what is wrong with a file that a person has saved as text. It guesses no encoding.
package textfile

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/belay/belay/internal/base/hint"
)

// Check returns an error, which starts with name and a line, unless data is UTF-8 text.
// A NUL counts as not text, since that is how UTF-16 with no byte order mark looks.
func Check(name string, data []byte) error {
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return hint.With(fmt.Errorf("%s:%d: the text is not UTF-8", name, number), "save the file as UTF-8")
		}
	}
	return nil
}

// Stray explains a parser's error at a byte offset of UTF-8 text. It returns "" if the character there is ASCII.
// Parsers name only the first byte of any other character, which reads as a character that is not in the file.
func Stray(text []byte, offset int) string {
	if offset < 0 || offset >= len(text) {
		return ""
	}
	c, _ := utf8.DecodeRune(text[offset:])
	switch {
	case c < utf8.RuneSelf || c == utf8.RuneError:
		return ""
	case strings.ContainsRune("“”„‟‘’‚‛«»", c):
		return fmt.Sprintf(`the curly quote %c (%U) cannot stand here: type a straight "`, c, c)
	case unicode.IsSpace(c):
		return fmt.Sprintf("a no-break or other special space (%U) cannot stand here: type an ordinary space", c)
	case !unicode.IsGraphic(c):
		return fmt.Sprintf("an invisible character (%U) cannot stand here: delete it", c)
	}
	return fmt.Sprintf("the character %c (%U) cannot stand outside quotes", c, c)
}

// Offset returns where a line and a column are in text. Both count from 1, and the column counts bytes.
func Offset(text []byte, line, column int) int {
	offset := column - 1
	for before := range bytes.Lines(text) {
		line--
		if line == 0 {
			break
		}
		offset += len(before)
	}
	return offset
}

// Empty reports whether data holds nothing but white space and a byte order mark, as a failed export leaves a file.
func Empty(data []byte) bool {
	return len(bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))) == 0
}
