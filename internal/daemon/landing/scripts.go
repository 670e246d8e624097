package landing

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/sandbox/check"
	"github.com/belay/belay/internal/sandbox/git"
)

var (
	// interpreter matches the programs whose first operand is a script.
	interpreter = lazy.Regexp(`^(\.|source|(ba|da|z|k)?sh|python[0-9.]*|node|ruby|perl|php)$`)
	// prefixes may stand before the name of a program.
	prefixes = lazy.Regexp(`^(\w+=.*|env|exec|time|timeout|nice|command|if|then|else|do|!|\{|-.*|[0-9.]+[smh]?)$`)
	// folderFlags are followed by the folder that a program works in.
	folderFlags = []string{"-C", "--directory", "--prefix", "--dir", "--cwd"}
)

// programsOf reduces a shell command to the words that say what runs, and where. So it leaves out the files that are
// only read or tested, which an agent is there to change.
func programsOf(command string) string {
	var kept []string
	for _, simple := range strings.FieldsFunc(command, func(c rune) bool { return strings.ContainsRune(";&|()\n`", c) }) {
		words := strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(simple))
		for len(words) > 0 && prefixes().MatchString(words[0]) {
			words = words[1:]
		}
		if len(words) == 0 {
			continue
		}
		program, args := words[0], words[1:]
		if strings.Contains(program, "/") || program == "cd" || program == "pushd" || check.RunsTasks(program) {
			kept = append(kept, program) // any other is found on PATH, and is no file of the project
		}
		operand := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
		takesOperand := program == "cd" || program == "pushd" || interpreter().MatchString(path.Base(program))
		if takesOperand && operand >= 0 && !slices.Contains(args[:operand], "-m") {
			kept = append(kept, args[operand])
		}
		for i := 1; i < len(args); i++ {
			if slices.Contains(folderFlags, args[i-1]) || args[i-1] == "-f" && path.Base(program) == "make" {
				kept = append(kept, args[i-1], args[i])
			}
		}
	}
	return strings.Join(kept, " ")
}

// originalScripts returns the changes to the files that a check runs. Old is what each would be without the edit.
func (a *attempt) originalScripts(ctx context.Context, command string) (all []git.PathChange, err error) {
	programs := programsOf(command)
	named := a.named(programs)
	for _, c := range a.changes {
		if !slices.Contains(named, c.Path) || !a.replacesScript(ctx, c) {
			continue
		}
		if path.Base(c.Path) == "package.json" && c.Old.IsFile() && c.New.IsFile() {
			if c.Old, err = a.withOldScripts(ctx, c); err != nil {
				return nil, err
			}
		}
		if c.Old != c.New {
			all = append(all, c)
		}
	}
	return all, nil
}

// replacesScript is false for a file that the branch lacks, since the operator then meant the agent to write it. The
// exception is a new makefile that make would prefer to the branch's.
func (a *attempt) replacesScript(ctx context.Context, c git.PathChange) bool {
	if strings.Trim(c.Old.Mode, "0") != "" {
		return true
	}
	if !strings.HasSuffix(path.Base(c.Path), "makefile") {
		return false
	}
	return slices.ContainsFunc([]string{"Makefile", "makefile"}, func(name string) bool {
		_, err := a.repo.Output(ctx, "cat-file", "-e", a.result.Head+":"+path.Join(path.Dir(c.Path), name))
		return err == nil
	})
}

// withOldScripts returns the new package.json with the old one's scripts. The dependencies are not part of the check.
func (a *attempt) withOldScripts(ctx context.Context, c git.PathChange) (git.Version, error) {
	var files [2]map[string]json.RawMessage
	var scripts [2]map[string]string
	for i, v := range []git.Version{c.Old, c.New} {
		text, err := a.repo.Output(ctx, "cat-file", "blob", v.Object)
		if err != nil {
			return git.Version{}, err
		}
		if json.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), &files[i]) != nil || files[i] == nil {
			return c.Old, nil //nolint:nilerr // its scripts cannot be told apart, so the whole old file counts
		}
		_ = json.Unmarshal(files[i]["scripts"], &scripts[i]) // it may have none
	}
	if maps.Equal(scripts[0], scripts[1]) || len(scripts[0]) == 0 {
		return c.New, nil
	}
	files[1]["scripts"] = files[0]["scripts"]
	data, err := json.MarshalIndent(files[1], "", "  ")
	if err != nil {
		return git.Version{}, err
	}
	object, err := a.repo.WriteObject(ctx, "blob", string(data)+"\n")
	return git.Version{Mode: c.New.Mode, Object: object}, err
}

// withOriginals returns a commit with the merged tree, but for the Old version of some files.
func (a *attempt) withOriginals(ctx context.Context, originals []git.PathChange) (string, error) {
	var entries strings.Builder
	for _, c := range originals {
		fmt.Fprintf(&entries, "%s %s\t%s\x00", c.Old.Mode, c.Old.Object, c.Path)
	}
	var tree string
	for _, args := range [][]string{{"read-tree", a.result.Tree}, {"update-index", "-z", "--index-info"}, {"write-tree"}} {
		var err error
		call := git.Call{Args: args, Index: a.repo.Temp() + "/unedited", Stdin: strings.NewReader(entries.String())}
		if tree, err = a.repo.Capture(ctx, call); err != nil {
			return "", err
		}
	}
	tree = strings.TrimSpace(tree)
	return a.repo.Commit(ctx, git.Commit{Tree: tree, Parents: a.parents(), Message: "Land " + a.job.Name})
}
