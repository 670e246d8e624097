package release

import (
	"encoding/json"
	"errors"
	"flag"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write testdata/golden from the released commit")

// facts is a set of lines, each "SUBJECT: WHAT HOLDS".
type facts map[string]bool

func (f facts) add(subject, holds string) { f[subject+": "+holds] = true }

func (f facts) sorted() []string { return slices.Sorted(maps.Keys(f)) }

// bySubject gives all that holds of each subject.
func (f facts) bySubject() map[string][]string {
	all := map[string][]string{}
	for _, line := range f.sorted() {
		subject, holds, _ := strings.Cut(line, ": ")
		all[subject] = append(all[subject], holds)
	}
	return all
}

func goldenPath(name string) string { return filepath.Join("testdata", "golden", name+".txt") }

// golden returns what held of the release. With -update it first writes the file anew, from what observe finds in the
// release on both of two tries, since a fact that depends on timing is no promise.
func golden(t *testing.T, name string, observe func(*testing.T, *version) facts) facts {
	t.Helper()
	if *update {
		always := observe(t, released(t))
		again := observe(t, released(t))
		maps.DeleteFunc(always, func(line string, _ bool) bool { return !again[line] })
		if t.Failed() {
			t.FailNow()
		}
		must(t, os.WriteFile(goldenPath(name), []byte(strings.Join(always.sorted(), "\n")+"\n"), 0o644))
	}
	want := facts{}
	for _, line := range strings.Split(strings.TrimSuffix(readFile(t, goldenPath(name)), "\n"), "\n") {
		want[line] = true
	}
	return want
}

// checkKept fails for each released fact that no longer holds.
func checkKept(t *testing.T, want, got facts) {
	t.Helper()
	now := got.bySubject()
	for _, line := range want.sorted() {
		subject, _, _ := strings.Cut(line, ": ")
		switch {
		case got[line]:
		case now[subject] == nil:
			t.Errorf("gone: %s", line)
		default:
			t.Errorf("changed: %s\n    now: %s", line, strings.Join(now[subject], " or "))
		}
	}
}

// addJSON adds the key paths of each JSON value in a text.
func (f facts) addJSON(t *testing.T, subject, text string) {
	t.Helper()
	for values := json.NewDecoder(strings.NewReader(text)); ; {
		var value any
		err := values.Decode(&value)
		if errors.Is(err, io.EOF) {
			return
		}
		if err != nil {
			t.Fatalf("%s: %v in:\n%s", subject, err, text)
		}
		f.addValue(subject+" $", value)
	}
}

var (
	// fieldName tells a field from a key that is data, such as a path or an id.
	fieldName = regexp.MustCompile(`^[A-Za-z_][A-Za-z_-]*[0-9]{0,3}$`)
	// ofTheMachine are the paths that are filled or not by what the kernel offers.
	ofTheMachine = regexp.MustCompile(`(?i)\.(missing|enforced)\[`)
)

func (f facts) addValue(path string, value any) {
	if ofTheMachine.MatchString(path) {
		return
	}
	switch value := value.(type) {
	case map[string]any:
		f.add(path, "object")
		// Each kind of record has data of its own.
		kind, isRecord := value["kind"].(string)
		for key, member := range value {
			switch {
			case isRecord && key == "data":
				key += "(" + kind + ")"
			case !fieldName.MatchString(key):
				key = "*"
			}
			f.addValue(path+"."+key, member)
		}
	case []any:
		f.add(path, "array")
		for _, element := range value {
			f.addValue(path+"[]", element)
		}
	case string:
		f.add(path, "string")
	case float64:
		f.add(path, "number")
	case bool:
		f.add(path, "boolean")
	default:
		f.add(path, "null")
	}
}
