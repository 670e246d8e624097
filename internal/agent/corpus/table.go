package corpus

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/belay/belay/internal/agent/skill"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/base/textfile"
)

// headerWithin is how many rows may be tried as the header.
const headerWithin = 50

// A header gives each column's place, by its key.
type header map[string]int

type row struct {
	header header
	cells  []string
	file   string
	line   int
}

func (r row) cell(column string) string { return r.at(columnKey(column)) }

func (r row) at(key string) string {
	if i, has := r.header[key]; has && i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

type table []row

func (t table) columns() []string {
	if len(t) == 0 {
		return nil
	}
	return slices.Collect(maps.Keys(t[0].header))
}

// fold normalises a value, so that spellings which a person would call the same are equal.
func fold(s string) string {
	return strings.TrimSuffix(strings.Join(strings.Fields(strings.ToLower(norm.NFKC.String(s))), " "), ".")
}

var wordBreaks = strings.NewReplacer(" ", "_", "-", "_")

func columnKey(name string) string { return wordBreaks.Replace(fold(name)) }

// readTable parses a CSV file. It tries each separator and each early row as the header, until one has all the
// wanted columns.
func readTable(name, text string, wanted []string) (table, error) {
	text = skill.Lines(text)
	if err := textfile.Check(name, []byte(text)); err != nil {
		return nil, hint.With(err, `save the file as "CSV UTF-8"`)
	}
	if strings.TrimSpace(text) == "" {
		return nil, errors.New(name + " is empty")
	}
	fewest := wanted
	for _, separator := range ",;\t|" {
		r := csv.NewReader(strings.NewReader(text))
		r.Comma = separator
		r.FieldsPerRecord = -1
		r.TrimLeadingSpace = separator != '\t'
		for range headerWithin {
			names, _ := r.Read() // a row that does not parse is not the header
			for i := range names {
				names[i] = columnKey(names[i])
			}
			present := func(column string) bool { return slices.Contains(names, columnKey(column)) }
			missing := slices.DeleteFunc(slices.Clone(wanted), present)
			if len(missing) == 0 {
				return readRows(name, r, names)
			} else if len(missing) < len(fewest) {
				fewest = missing
			}
		}
	}
	return nil, hint.With(fmt.Errorf("%s has no column %q", name, fewest[0]),
		"one row near the top must name all the columns in the manifest's search and output")
}

func readRows(name string, r *csv.Reader, names []string) (t table, err error) {
	h := header{}
	for i, key := range names {
		if _, twice := h[key]; twice {
			return nil, hint.With(fmt.Errorf("%s has two columns named %q", name, key), "rename one")
		} else if key != "" {
			h[key] = i
		}
	}
	for {
		cells, err := r.Read()
		if wrong, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, hint.With(fmt.Errorf("%s:%d: %w", name, wrong.StartLine, wrong.Err),
				`a cell with a quote in it is written like "a 5"" disk"`)
		} else if errors.Is(err, io.EOF) {
			return t, nil
		} else if err != nil {
			return nil, err
		}
		used := 0
		for i := range cells {
			cell := scrub.Text(strings.ReplaceAll(cells[i], "\u00a0", " "))
			cells[i] = strings.TrimSpace(norm.NFC.String(cell))
			if cells[i] != "" {
				used = i + 1
			}
		}
		line, _ := r.FieldPos(0)
		switch {
		case used == 0:
		case used > len(names) || len(cells) == 1 && len(h) > 1:
			err := fmt.Errorf("%s:%d: the header has %d cells, and this row %d", name, line, len(names), len(cells))
			return nil, hint.With(err,
				"put quotes around a cell that has a %q in it, and delete any line that is not a row", r.Comma)
		default:
			t = append(t, row{h, cells, name, line})
		}
	}
}
