package harness

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/scrub"
)

const shellName = `(?:^|/)(?:ba|da|z|k|a)?sh$`

var (
	// launcher matches programs that would take a harness's flags for their own.
	launcher = lazy.Regexp(`^(?:env|nice|nohup|timeout|stdbuf|setsid|node|npx|npm|pnpm|bunx?)$|` + shellName)
	shell    = lazy.Regexp(shellName)
	// scriptFlag is a shell's -c, alone or among others.
	scriptFlag = lazy.Regexp(`^-[a-z]*c[a-z]*$`)
)

// unwrap finds the word that names the harness in a command. It returns the arguments that follow that word,
// and a function that inserts more arguments straight after it.
func unwrap(name, program string, args []string) (own []string, insert func([]string) ([]string, error)) {
	after := func(i int) ([]string, func([]string) ([]string, error)) {
		return args[i:], func(more []string) ([]string, error) { return slices.Concat(args[:i], more, args[i:]), nil }
	}
	// The word may be a path, a script, or a package with a version.
	word := `(?:[^\s=;&|()'"]*/)?` + regexp.QuoteMeta(name) + `(?:-(?:code|cli|ai|coding-agent))?(?:@[\w.-]+|\.[cm]?js)?`
	isWord := regexp.MustCompile(`^` + word + `$`).MatchString
	program = path.Base(program)
	if program == name {
		return after(0)
	}
	i := 1 + slices.IndexFunc(args, scriptFlag().MatchString)
	hasScript := i > 0 && i < len(args)
	if hasScript && slices.ContainsFunc(append([]string{program}, args[:i]...), shell().MatchString) {
		const before = `(?:^|[;&|(\n])\s*(?:(?:exec|env|\w+=\S*)\s+)*`
		const arguments = `((?:[ \t][^;&|)\n]*)?)(?:$|[;&|)\n])`
		command := regexp.MustCompile(before + word + arguments)
		if found := command.FindAllStringSubmatchIndex(args[i], -1); len(found) == 1 {
			script, at, end := args[i], found[0][2], found[0][3]
			return strings.Fields(script[at:end]), func(more []string) ([]string, error) {
				var quoted strings.Builder
				for _, arg := range more {
					quoted.WriteString(" " + scrub.ShellWord(arg))
				}
				return slices.Concat(args[:i], []string{script[:at] + quoted.String() + script[at:]}, args[i+1:]), nil
			}
		}
	}
	if i := slices.IndexFunc(args, isWord); i >= 0 {
		followsFlag := i > 0 && args[i-1] != "--" && strings.HasPrefix(args[i-1], "-")
		if !followsFlag || launcher().MatchString(program) {
			return after(i + 1)
		}
	}
	if !launcher().MatchString(program) {
		return after(0) // the harness under another name, or a script that passes its arguments on
	}
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") && (program == "node" || shell().MatchString(program)) {
		return after(1) // a script, with its interpreter named
	}
	return nil, func([]string) ([]string, error) {
		return nil, hint.With(fmt.Errorf("cannot tell where in the %s command its arguments go", program),
			`name %s once in the command, or start it from a script that passes "$@" on`, name)
	}
}
