package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

func printJSON(v any) error {
	e := json.NewEncoder(jsonEscaper{os.Stdout})
	e.SetIndent("", "  ")
	e.SetEscapeHTML(false)
	return e.Encode(v)
}

// jsonEscaper takes whole lines of JSON, and escapes DEL and the C1 controls, which JSON allows and terminals obey.
type jsonEscaper struct{ io.Writer }

func (w jsonEscaper) Write(p []byte) (int, error) {
	escaped := make([]byte, 0, len(p))
	for _, c := range string(p) {
		if unicode.IsControl(c) && c != '\n' {
			escaped = fmt.Appendf(escaped, `\u%04x`, c)
		} else {
			escaped = utf8.AppendRune(escaped, c)
		}
	}
	if _, err := w.Writer.Write(escaped); err != nil {
		return 0, err
	}
	return len(p), nil
}

// A table takes rows with a tab between their cells.
type table interface {
	io.Writer
	Flush() error
}

// newTable aligns the cells on a terminal. Elsewhere it leaves the tabs, for cut and awk.
func newTable() table {
	if term.IsTerminal(1) {
		return tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	}
	return bufio.NewWriter(os.Stdout)
}
