package skill

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/textfile"
	"github.com/belay/belay/internal/model/spec"
)

// The files that make a folder a skill.
const (
	File     = "SKILL.md"
	Manifest = "ground.toml"
)

// RootsVariable lists, inside a sandbox, the roots of the agent's skills.
const RootsVariable = "BELAY_SKILLS"

// MaxBody is how many bytes of a skill's body are kept.
const MaxBody = 64 << 10

// Roots returns the skills folder of each project, and then the user's skills folder.
func Roots(projects ...string) (roots []string) {
	for _, project := range projects {
		roots = append(roots, filepath.Join(project, "skills"))
	}
	if config, err := os.UserConfigDir(); err == nil {
		roots = append(roots, filepath.Join(config, "belay", "skills"))
	}
	return slices.Compact(roots)
}

var validID = lazy.Regexp(`^[a-z0-9][a-z0-9-]*$`)

// CheckID returns an error unless id is a plain folder name.
func CheckID(id string) error {
	if !validID().MatchString(id) || len(id) > 255 {
		return hint.With(fmt.Errorf("%.64q is not a skill's id", id),
			"an id is the name of its folder: lower-case letters, digits and '-'")
	}
	return nil
}

// Find returns the real path of the first folder named id that has one of these files. It ignores links to
// folders.
func Find(roots []string, id string, files ...string) (dir string, err error) {
	if err := CheckID(id); err != nil {
		return "", err
	}
	for _, root := range roots {
		dir, _ = filepath.Abs(filepath.Join(root, id))
		hasFile := func(name string) bool { return has(dir, name) }
		if info, err := os.Lstat(dir); err == nil && info.IsDir() && slices.ContainsFunc(files, hasFile) {
			return filepath.EvalSymlinks(dir)
		}
	}
	return "", fmt.Errorf("no skills folder has %s/%s", id, files[0])
}

func has(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// ReadText reads a regular file, which no link or ".." may take out of dir. It returns at most limit+1 bytes,
// so that the caller can tell that the file is too long.
func ReadText(dir, name string, limit int) (string, error) {
	root, err := os.OpenRoot(dir)
	var f *os.File
	if err == nil {
		defer root.Close()
		f, err = root.OpenFile(name, os.O_RDONLY|syscall.O_NOCTTY|syscall.O_NONBLOCK, 0)
	}
	if wrapped, ok := errors.AsType[*fs.PathError](err); ok {
		err = wrapped.Err
	}
	var data []byte
	if err == nil {
		defer f.Close()
		if info, statErr := f.Stat(); statErr != nil || !info.Mode().IsRegular() {
			err = errors.New("it is not a regular file")
		} else {
			data, err = io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
		}
	}
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", name, err)
	}
	return string(data), nil
}

// Lines converts every line ending to LF.
var Lines = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace

// Load reads a skill. It never fails: any error is stored in the skill's Problem.
func Load(roots []string, id string) spec.Skill {
	dir, err := Find(roots, id, File, Manifest)
	var text string
	if err == nil && has(dir, File) {
		text, err = ReadText(dir, File, 3*MaxBody)
	}
	if err == nil {
		err = checkText(text)
	}
	if err == nil && textfile.Empty([]byte(text)) && !has(dir, Manifest) {
		err = errors.New(File + " is empty")
	}
	if err != nil {
		return spec.Skill{ID: id, Problem: err.Error()}
	}
	fields, body := frontMatter(Lines(text))
	s := spec.Skill{
		ID:          id,
		Dir:         dir,
		Name:        cmp.Or(fields["name"], id),
		Description: fields["description"],
		Corpus:      has(dir, Manifest),
	}
	body = strings.Trim(body, "\n")
	s.Cut = len(body) > MaxBody || len(text) > 3*MaxBody
	s.Body = strings.ToValidUTF8(body[:min(len(body), MaxBody)], "")
	return s
}

// checkText forgives half a character at the end of a text that ReadText has cut.
func checkText(text string) error {
	if len(text) > 3*MaxBody {
		text = strings.TrimRight(text, string(utf8.RuneError))
	}
	return textfile.Check(File, []byte(text))
}

var (
	fenced = lazy.Regexp(`(?s)\A\s*---[ \t]*\n(|.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|\z)`)
	// A value goes on over indented lines. It is not parsed as YAML, since many a description has a bare colon.
	field = lazy.Regexp(`(?mi)^(name|description)[ \t]*:[ \t]*(?:[|>][+-]?[ \t]*$)?(.*(?:\n+[ \t].*)*)`)
)

func frontMatter(text string) (fields map[string]string, body string) {
	found := fenced().FindStringSubmatch(text)
	if found == nil {
		return nil, text
	}
	fields = map[string]string{}
	for _, f := range field().FindAllStringSubmatch(found[1], -1) {
		value := strings.Join(strings.Fields(f[2]), " ")
		if n := len(value); n > 1 && value[0] == value[n-1] && strings.Contains(`"'`, value[:1]) {
			value = strings.NewReplacer(`\"`, `"`, `''`, `'`).Replace(value[1 : n-1])
		}
		fields[strings.ToLower(f[1])] = value[:min(len(value), 2000)]
	}
	return fields, text[len(found[0]):]
}
