package render

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"

	"github.com/belay/belay/internal/base/scrub"
)

// Say writes a message for a person to standard error.
func Say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, scrub.Text(fmt.Sprintf(format, args...)))
}

// Result prints a call's result as JSON or with show, unless the call failed.
func Result[T any](result T, err error, asJSON bool, show func(T)) error {
	switch {
	case err == nil && asJSON:
		return JSON(result)
	case err == nil:
		show(result)
	}
	return err
}

// Indented prints each line of a text after a prefix, so that no line can pass for belay's own output.
func Indented(prefix, text string) {
	for line := range strings.SplitSeq(scrub.Text(text), "\n") {
		fmt.Println(prefix + line)
	}
}

// JSON prints a value as indented JSON.
func JSON(v any) error {
	e := json.NewEncoder(jsonEscaper{os.Stdout})
	e.SetIndent("", "  ")
	e.SetEscapeHTML(false)
	return e.Encode(v)
}

// JSONLine prints a value as one line of JSON.
func JSONLine(v any) error { return json.NewEncoder(jsonEscaper{os.Stdout}).Encode(v) }

// jsonEscaper takes whole lines of JSON, and escapes the characters that JSON allows and terminals obey.
type jsonEscaper struct{ io.Writer }

func (w jsonEscaper) Write(p []byte) (int, error) {
	if _, err := w.Writer.Write(scrub.JSON(p)); err != nil {
		return 0, err
	}
	return len(p), nil
}

// A Table takes rows with a tab between their cells.
type Table interface {
	io.Writer
	Flush() error
}

// NewTable aligns the cells on a terminal. Elsewhere it leaves the tabs, for cut and awk.
func NewTable() Table {
	if term.IsTerminal(1) {
		return tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	}
	return bufio.NewWriter(os.Stdout)
}

// AtTerminal reports whether standard input and standard output are both terminals.
func AtTerminal() bool { return term.IsTerminal(0) && term.IsTerminal(1) }
