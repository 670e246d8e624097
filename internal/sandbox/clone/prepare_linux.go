package clone

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/check"
	"github.com/belay/belay/internal/store/statedir"
)

// shownLines is how many of a failed step's last lines its error has.
const shownLines = 12

// filterScript checks out again, through their filters, the files of the current work tree that have one. LFS takes
// only the files that the user has, and leaves a pointer for any other.
const filterScript = `
git config --name-only --get-regexp '^filter\..*\.(smudge|process)$' | sed 's/^filter\.//; s/\.[a-z]*$//' | sort -u |
while read -r name; do
	files=":(attr:filter=$name)"
	if [ -z "$(git ls-files "$files" | head -n 1)" ]; then
		continue
	elif [ "$name" = lfs ]; then
		git lfs checkout </dev/null || exit
	else
		git ls-files -z "$files" | xargs -0 rm -f -- || exit
		git ls-files -z "$files" | git checkout-index -u -z --stdin || exit
	fi
done`

// tidyScript has git ignore what the setup command added. It exits with changedTracked, and lists the files, if the
// command changed any that git tracks.
const tidyScript = `
changed=$(git status --porcelain --untracked-files=no --ignore-submodules=untracked) || exit
[ -z "$changed" ] || { echo "$changed"; exit 3; }
git -c core.quotePath=false ls-files --others --exclude-standard --directory --no-empty-directory |
	sed 's/[][*?\\ ]/\\&/g; s|^|/|' >>.git/info/exclude`

const changedTracked = 3

// Prepare finishes a clone that Make has made, and is safe to repeat. It runs git's filters and then the setup command,
// in sandboxes that config describes. config.Agent must have the clone. If a step fails, the clone is removed.
func Prepare(ctx context.Context, config check.Config) error {
	c := *config.Agent.Clone
	record, err := readRecord(c.Folder())
	if err != nil {
		return err
	}
	if record.Ready {
		return makeNamedFolders(c, config.Agent.View)
	}
	p := preparer{config: config, clone: c}
	if err := p.prepare(ctx, record); err != nil {
		if cleanup := statedir.RemoveAll(c.Folder()); cleanup != nil {
			return errors.Join(err, cleanup)
		}
		return err
	}
	record.Ready = true
	return record.save()
}

type preparer struct {
	config check.Config
	clone  spec.Clone
}

func (p preparer) prepare(ctx context.Context, record Record) error {
	if err := makeNamedFolders(p.clone, p.config.Agent.View); err != nil {
		return err
	}
	unhidden := p
	view := &unhidden.config.Agent.View
	view.HidePatterns = slices.DeleteFunc(slices.Clone(view.HidePatterns), func(hide spec.HidePattern) bool {
		return p.holds(hide.Dir)
	})
	view.StandIns = nil
	view.Hide = slices.DeleteFunc(slices.Clone(view.Hide), p.holds)
	for _, dir := range record.Filtered {
		if result := unhidden.runGit(ctx, dir, filterScript); !result.Passed {
			return hint.With(failure("cannot check out the clone's files: a git filter", result),
				"the filter's program must work in the sandbox; a policy can let it read what it needs")
		}
	}
	if standIns := p.config.Agent.View.StandIns; len(standIns) > 0 {
		if err := backdate(p.clone, standIns); err != nil {
			return fmt.Errorf("cannot hide the clone's files: %w", err)
		}
		if result := unhidden.runGit(ctx, ".", "git update-index -q --refresh"); !result.Passed {
			return failure("cannot hide the clone's files: git", result)
		}
	}
	return p.setUp(ctx, record.Setup)
}

// backdate makes hidden files older than the index. Git reads any file that is as new as its index, and would find
// the stand-in there.
func backdate(c spec.Clone, paths []string) error {
	root, err := os.OpenRoot(c.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	past := time.Now().Add(-time.Minute)
	for _, path := range paths {
		name, inside := strings.CutPrefix(path, c.Path+"/")
		if info, err := root.Lstat(name); !inside || err != nil || !info.Mode().IsRegular() {
			continue
		}
		if err := root.Chtimes(name, past, past); err != nil {
			return err
		}
	}
	return nil
}

func (p preparer) holds(path string) bool { return fspath.Within(path, p.clone.Path) }

func (p preparer) setUp(ctx context.Context, command string) error {
	if command == "" {
		return nil
	}
	setup := p.config
	setup.Agent.Check = spec.Check{Command: command}
	if result := check.Run(ctx, setup); !result.Passed {
		return hint.With(failure(fmt.Sprintf("cannot set up the clone: %.100q", result.Command), result),
			"it runs in the agent's sandbox, with only the hosts that the policy allows and the files that git tracks; "+
				"--copy brings others")
	}
	switch result := p.runGit(ctx, ".", tidyScript); {
	case result.Passed:
		return nil
	case result.ExitCode != nil && *result.ExitCode == changedTracked:
		return hint.With(errors.New("cannot set up the clone: the command changed files that git tracks"+tail(result)),
			"that would pass for the agent's work: commit the change yourself, or use a command such as npm ci")
	default:
		return failure("cannot tell what the setup command changed: git", result)
	}
}

// runGit runs a script of belay's own in a folder of the clone, all of which it may write.
func (p preparer) runGit(ctx context.Context, dir, script string) check.Result {
	config := p.config
	view := &config.Agent.View
	view.Dir = fspath.Real(p.clone.Path + "/" + dir)
	view.Read = slices.DeleteFunc(slices.Clone(view.Read), p.holds)
	view.Write = append(slices.DeleteFunc(slices.Clone(view.Write), p.holds), p.clone.Path)
	config.Agent.Check = spec.Check{Command: script}
	return check.Run(ctx, config)
}

func failure(what string, result check.Result) error {
	how := result.Why
	if how == "" {
		how = fmt.Sprint("exited with ", *result.ExitCode)
	}
	return errors.New(what + " " + how + tail(result))
}

// tail returns the last lines that a step printed, on one line, to end an error with.
func tail(result check.Result) string {
	lines := strings.FieldsFunc(result.Output, func(c rune) bool { return c == '\n' })
	lines = lines[max(len(lines)-shownLines, 0):]
	for i, line := range lines {
		lines[i] = scrub.Line(strings.TrimSpace(line), 200)
	}
	if len(lines) == 0 {
		return ""
	}
	return ": " + strings.Join(lines, " | ")
}

// makeNamedFolders makes the folders that the view names in the clone, and that git does not track.
func makeNamedFolders(c spec.Clone, view spec.View) error {
	root, err := os.OpenRoot(c.Path)
	if err != nil {
		return hint.With(fmt.Errorf("cannot open the clone: %w", err), "if it has been deleted, use another name")
	}
	defer root.Close()
	for _, path := range slices.Concat([]string{view.Dir}, view.Write, view.Read) {
		name, inside := strings.CutPrefix(path, c.Path+"/")
		if _, err := os.Lstat(path); !inside || !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if info, err := os.Stat(c.Outside(path)); err == nil && !info.IsDir() {
			return hint.With(fmt.Errorf("cannot share %.200q, which the policy names: the clone has no such file", name),
				"commit it, or bring it with --copy")
		}
		if err := root.MkdirAll(name, 0o777); err != nil {
			return fmt.Errorf("cannot make %.200q in the clone: %w", name, err)
		}
	}
	return nil
}
