package conf

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"

	"github.com/pelletier/go-toml/v2"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/textfile"
)

const (
	// MaxSize is the largest file, in bytes.
	MaxSize = 1 << 20
	// maxKeys bounds the decoder's time, which grows with the square of their number.
	maxKeys = 20_000
)

// A File is a document that has not yet been decoded.
type File struct {
	// Name is what errors call it.
	Name string
	// Synonyms map a key that people try to the one that they mean.
	Synonyms map[string]string

	// kind is what it should be, such as "policy".
	kind string
	toml []byte
	// jsonLines, if it was JSON, says which line each line of toml came from.
	jsonLines []int
	offsets   map[string]int
}

// New returns a File for a TOML document.
func New(name, kind string, data []byte) (*File, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s: a %s file may have at most 1 MB", name, kind)
	}
	if err := textfile.Check(name, data); err != nil {
		return nil, err
	}
	data = bytes.ReplaceAll(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	return &File{Name: name, kind: kind, toml: data}, nil
}

// Open reads a regular file: JSON if its name says so, and else TOML. It does
// not wait on a pipe, which an agent could have put in a file's place.
func Open(path, kind string) (*File, error) {
	data, err := read(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the %s file %s: %w", kind, path, err)
	}
	return Load(path, kind, data)
}

// Load is Open for a file that has been read.
func Load(path, kind string, data []byte) (*File, error) {
	f, err := New(path, kind, data)
	if err == nil && strings.EqualFold(filepath.Ext(path), ".json") {
		err = f.fromJSON()
	}
	return f, err
}

func read(path string) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOCTTY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	return io.ReadAll(io.LimitReader(f, MaxSize+1))
}

// Peek decodes the keys that into has, and passes over the rest.
func (f *File) Peek(into any) error { return f.decode(toml.NewDecoder(bytes.NewReader(f.toml)), into) }

// Decode refuses a key that into lacks, and names the nearest that it has.
func (f *File) Decode(into any) error {
	return f.decode(toml.NewDecoder(bytes.NewReader(f.toml)).DisallowUnknownFields(), into)
}

func (f *File) decode(d *toml.Decoder, into any) error {
	if f.offsets == nil && !f.index() {
		return fmt.Errorf("%s: a %s file may have at most %d keys", f.Name, f.kind, maxKeys)
	}
	return f.explain(d.Decode(into), into)
}

// mismatch matches the decoder's error for a value of the wrong type, which goes on to name Go's types.
var mismatch = lazy.Regexp(`^cannot (?:decode TOML|store an?) ([a-z ]+?) in(?:to)? (?:.* of type )?` +
	`\*?(\[\]|(?:a )?map|string$|bool$)?`)

// typeNames says what each of those types is called in a file.
var typeNames = map[string]string{
	"[]":     "a list",
	"map":    "a table",
	"a map":  "a [table] for each name",
	"string": "quoted text",
	"bool":   "true or false",
}

func (f *File) explain(err error, into any) error {
	if err == nil {
		return nil
	}
	if strict, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := strict.Errors[0].Position()
		key := strict.Errors[0].Key()
		typed, meant := strings.Join(key, "."), f.nearest(key, reflect.TypeOf(into).Elem())
		err := fmt.Errorf("%s:%d: unknown key %.100q", f.Name, f.sourceLine(line), typed)
		// A dotted key that is pasted below a [table] becomes part of that table.
		if table, name, ok := strings.Cut(meant, "."); ok && strings.HasSuffix(typed, "."+meant) {
			return hint.With(err, "did you mean %q? Write it as %s, under [%s]", meant, name, table)
		}
		return hint.With(err, "did you mean %q?", meant)
	}
	wrong, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	line, _ := wrong.Position()
	why := Cause(f.toml, wrong)
	if found := mismatch().FindStringSubmatch(why); found != nil {
		why = fmt.Sprintf("a %s %s cannot stand here", f.format(), found[1])
		if found[2] != "" {
			why += ": write " + typeNames[found[2]]
		}
	}
	return f.malformed(f.sourceLine(line), why)
}

func (f *File) malformed(line int, why string) error {
	return hint.With(fmt.Errorf("%s:%d: %s", f.Name, line, why),
		`a %s file is %s in UTF-8: text is quoted, a number or true is not, and a list is written ["a", "b"]`,
		f.kind, f.format())
}

func (f *File) format() string {
	if f.jsonLines != nil {
		return "JSON"
	}
	return "TOML"
}

// sourceLine maps a line of f.toml to the line of the file that the user wrote.
func (f *File) sourceLine(line int) int {
	if len(f.jsonLines) > 0 {
		return f.jsonLines[min(line, len(f.jsonLines))-1]
	}
	return line
}
