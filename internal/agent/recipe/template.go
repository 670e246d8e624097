package recipe

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/conf"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/spell"
	"github.com/belay/belay/internal/model/spec"
)

// placeholder matches {{name}}, which is the text {name}, and {name}. Other braces are plain text.
var placeholder = lazy.Regexp(`\{\{` + anyName + `\}\}|\$?\{` + anyName + `\}`)

// anyName is that of an argument, or needs.AGENT.answer.
const anyName = `(?:needs\.[\w-]+\.answer|` + identifier + `)`

// A template is a text with placeholders, and the folder of the file that it is from.
type template struct{ text, dir string }

// fill replaces each placeholder once, so text inside a value is never taken for a placeholder. It leaves
// unknown names as they are, and returns the first of them. Each value's length is subtracted from room, and
// values are left out once room is used up.
func (t template) fill(values map[string]string, room *int) (text, unknown string) {
	text = placeholder().ReplaceAllStringFunc(t.text, func(match string) string {
		if strings.HasPrefix(match, "{{") {
			return match[1 : len(match)-1]
		}
		dollar, name, _ := strings.Cut(match[:len(match)-1], "{")
		value, known := values[name]
		switch {
		case strings.HasPrefix(name, "needs."):
			value = spec.Answer(strings.Split(name, ".")[1])
		case name == ownDir:
			value = t.dir
		case slices.Contains(spec.RuntimeNames, name):
			value = spec.Runtime(name)
		case !known:
			if unknown == "" && dollar == "" { // ${HOME} is meant for a shell
				unknown = name
			}
			return match
		}
		*room -= len(value)
		if *room < 0 {
			return ""
		}
		return dollar + value
	})
	return text, unknown
}

// checkNoAnswers refuses another agent's answer in a text that is not the prompt.
func checkNoAnswers(text string) error {
	filled, _ := template{text: text}.fill(nil, new(conf.MaxSize))
	if used := spec.AnswersIn(filled); len(used) > 0 {
		return fmt.Errorf("only a prompt can use {needs.%.40s.answer}", used[0])
	}
	return nil
}

// check refuses a placeholder that nothing will fill.
func (r *Recipe) check(text string, declared map[string]string) error {
	if strings.ContainsRune(text, 0) {
		return hint.With(errors.New("it holds a NUL"), `take the \u0000 out`)
	}
	// With no recipe file there are no arguments, so braces are likelier to be code.
	if _, name := (template{text: text}).fill(declared, new(int)); name != "" && r.Path != "" {
		known := slices.Concat(slices.Sorted(maps.Keys(declared)), spec.RuntimeNames, []string{ownDir})
		return hint.With(fmt.Errorf("{%.64s} is not an argument", name),
			"did you mean {%s}? Declare it under [args.%.64s], or write {{%.64[2]s}} for the braces themselves",
			spell.Nearest(name, known), name)
	}
	return nil
}

var (
	shells     = []string{"sh", "ash", "bash", "dash", "fish", "ksh", "zsh"}
	scriptFlag = lazy.Regexp(`^(-[A-Za-z]*c[A-Za-z]*|--command)$`)
)

// mayBeShell reports whether a word of a command is a shell, or a placeholder that its recipe says can be.
func (r *Recipe) mayBeShell(word string) bool {
	a := r.Args[strings.Trim(filepath.Base(word), "{}")]
	fallback, _ := a.Default.(string)
	return slices.ContainsFunc(append([]string{word, fallback}, a.Values...), func(program string) bool {
		return slices.Contains(shells, filepath.Base(program))
	})
}

// checkShell refuses a command that would have a shell read a caller's text as code.
func (r *Recipe) checkShell(command []string) error {
	start := slices.IndexFunc(command, r.mayBeShell)
	if start < 0 {
		return nil
	}
	script, operands := false, 0
	for _, arg := range command[start+1:] {
		// Shells differ on which word after the flag is the script, so each that may be is checked.
		if name := r.freeText(arg); script && name != "" {
			return hint.With(fmt.Errorf("a shell would read the value of {%s} as code", name),
				`give it as an argument after the script: ["sh", "-c", "echo \"$1\"", "sh", "{%s}"]`, name)
		}
		switch {
		case strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "+"):
			script = script || scriptFlag().MatchString(arg)
			if !strings.HasPrefix(arg, "--") {
				operands = strings.Count(strings.ToLower(arg), "o") // as in -o pipefail
			}
		case operands > 0:
			operands--
		case script:
			return nil
		}
	}
	return nil
}

// freeText names the first placeholder in a word whose value can be any text.
func (r *Recipe) freeText(word string) string {
	for _, match := range placeholder().FindAllString(word, -1) {
		name := strings.Trim(match, "${}")
		if kind := r.Args[name].Type; (kind == "string" || kind == "path") && !strings.HasPrefix(match, "{{") {
			return name
		}
	}
	return ""
}
