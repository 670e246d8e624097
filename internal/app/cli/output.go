package cli

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"text/tabwriter"

	"golang.org/x/term"

	"github.com/belay/belay/internal/base/scrub"
)

func printJSON(v any) error {
	e := json.NewEncoder(jsonEscaper{os.Stdout})
	e.SetIndent("", "  ")
	e.SetEscapeHTML(false)
	return e.Encode(v)
}

// jsonEscaper takes whole lines of JSON, and escapes the characters that JSON allows and terminals obey.
type jsonEscaper struct{ io.Writer }

func (w jsonEscaper) Write(p []byte) (int, error) {
	if _, err := w.Writer.Write(scrub.JSON(p)); err != nil {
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
