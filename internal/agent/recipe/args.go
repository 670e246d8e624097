package recipe

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/base/conf"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/model/spec"
)

// An Arg is a typed argument of a recipe.
type Arg struct {
	// Type is string, int, bool, path or enum.
	Type        string `toml:"type" json:"type"`
	Description string `toml:"description,omitempty" json:"description,omitempty"`
	// Values lists the choices of an enum.
	Values []string `toml:"values,omitempty" json:"values,omitempty"`
	// Default is nil for a required argument. Otherwise it is a string, once the recipe is loaded.
	Default any `toml:"default,omitempty" json:"default,omitempty"`
	// Fixed means that a delegating recipe has set the argument to Default, so no caller can set it.
	Fixed bool `toml:"-" json:"fixed,omitempty"`
}

// ownDir is the placeholder for the folder of the file in which it appears.
const ownDir = "recipe_dir"

const identifier = `[A-Za-z_][\w-]*`

var argName = lazy.Regexp(`^` + identifier + `$`)

func checkArgName(name string) error {
	switch {
	case name == ownDir || slices.Contains(spec.RuntimeNames, name):
		return hint.With(fmt.Errorf("%s is belay's to set", name), "write {%s} where you want its value", name)
	case !argName().MatchString(name) || len(name) > 64:
		return hint.With(fmt.Errorf("%.64q cannot name an argument", name),
			"use ASCII letters, digits, '-' and '_', and start with a letter")
	}
	return nil
}

// narrow merges a, which is declared at at, with base. base is the argument of the same name in the recipe that
// is delegated to, or zero.
func (a Arg) narrow(base Arg, at conf.Place) (Arg, error) {
	a.Type = word(a.Type)
	if base.Type != "" {
		outside := slices.ContainsFunc(a.Values, func(v string) bool { return !slices.Contains(base.Values, v) })
		if base.Fixed || a.Type != "" && a.Type != base.Type || outside {
			return a, at.Refuse("give it another default, or fewer values", "a recipe can only narrow the one that it uses")
		}
		a.Type = base.Type
		if a.Values == nil {
			a.Values = base.Values
		}
		if a.Default == nil {
			a.Default = base.Default
		}
		if a.Description == "" {
			a.Description = base.Description
		}
	}
	switch {
	case !slices.Contains([]string{"string", "int", "bool", "path", "enum"}, a.Type):
		return a, at.At("type").Refuse(`write "string", "int", "bool", "path" or "enum"`, "%.40q is not a type", a.Type)
	case (a.Type == "enum") != (len(a.Values) > 0):
		return a, at.At("values").Refuse(`write type = "enum" with values = ["a", "b"]`,
			"an enum needs values, and no other type takes them")
	case a.Default == nil:
		return a, nil
	}
	var err error
	a.Default, err = a.parse(a.Default)
	if err != nil {
		return a, at.At("default").Wrong(err)
	}
	return a, nil
}

// parse checks a value and returns its canonical text. The value is a string, or an integer or boolean from a
// file.
func (a Arg) parse(value any) (string, error) {
	switch value.(type) {
	case string, int64, bool:
	default:
		return "", hint.With(errors.New("a value is text, a whole number, true or false"), "put it in quotes")
	}
	text := fmt.Sprint(value)
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return "", hint.With(errors.New("the value is not text"), "use UTF-8, with no NUL")
	}
	switch a.Type {
	case "int":
		n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		if err != nil {
			return "", hint.With(fmt.Errorf("%.40q is not an int", text), "write a whole number, such as 3")
		}
		return strconv.FormatInt(n, 10), nil
	case "bool":
		b, err := strconv.ParseBool(word(text))
		if err != nil {
			return "", hint.With(fmt.Errorf("%.40q is not a bool", text), "write true or false")
		}
		return strconv.FormatBool(b), nil
	case "enum":
		if slices.Contains(a.Values, text) {
			return text, nil
		}
		like := slices.DeleteFunc(slices.Clone(a.Values), func(v string) bool { return word(v) != word(text) })
		if len(like) != 1 {
			return "", hint.With(fmt.Errorf("%.40q is not one of its values", text), "they are %s", strings.Join(a.Values, ", "))
		}
		return like[0], nil
	case "path":
		if strings.TrimSpace(text) == "" {
			return "", hint.With(errors.New("the path is empty"), `write "." for the agent's directory`)
		}
	}
	return text, nil
}

// word normalises a value from a fixed set, which may be typed in any case.
func word(s string) string { return strings.ToLower(strings.TrimSpace(s)) }

// Path resolves a path that is absolute, under "~/", or relative to dir.
func Path(dir, path string) string {
	if rest, ok := strings.CutPrefix(path+"/", "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
