package work

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/sandbox/clone"
	"github.com/belay/belay/internal/sandbox/git"
)

// maxListed bounds each list of a parcel.
const maxListed = 10

// WrapUp is the half of [Bring] that runs in the sandbox. It adds objects to the clone, and changes nothing else there.
func WrapUp(ctx context.Context, in io.Reader, out io.Writer) error {
	var o order
	if err := gob.NewDecoder(in).Decode(&o); err != nil {
		return err
	}
	parts := multipart.NewWriter(out)
	if err := parts.SetBoundary(o.Boundary); err != nil {
		return err
	}
	if err := (&wrapper{order: o, ctx: ctx, parts: parts}).wrap(); err != nil {
		return err
	}
	return parts.Close()
}

// A wrapper wraps up one repository. After a failure it runs no more commands, and keeps the error.
type wrapper struct {
	order  order
	parcel parcel
	ctx    context.Context
	parts  *multipart.Writer
	// env has the index of its own, once there is one.
	env []string
	err error
}

func (w *wrapper) command(input io.Reader, args ...string) *exec.Cmd {
	quiet := []string{
		"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.splitIndex=false",
		"-c", "core.safecrlf=false", "-c", "commit.gpgSign=false", "-c", "gc.auto=0",
		"-c", "core.checkStat=minimal", // the index was made outside, where the files have another owner
	}
	cmd := exec.CommandContext(w.ctx, "git", append(quiet, args...)...)
	cmd.Dir, cmd.Stdin = w.order.Top, input
	cmd.Env = slices.Concat(os.Environ(), w.env, []string{
		"GIT_DIR=" + w.order.Top + "/.git", "GIT_WORK_TREE=" + w.order.Top, "GIT_NO_REPLACE_OBJECTS=1",
		"GIT_OPTIONAL_LOCKS=0", "GIT_LITERAL_PATHSPECS=1", "GIT_ALLOW_PROTOCOL=", "LC_ALL=C",
	})
	return cmd
}

func (w *wrapper) run(cmd *exec.Cmd, out io.Writer) {
	if w.err != nil {
		return
	}
	var complaint lastBytes
	cmd.Stdout, cmd.Stderr = out, &complaint
	if err := cmd.Run(); err != nil {
		w.err = fmt.Errorf("git fails in the clone: %w", complaint.explain(w.ctx, err))
	}
}

// git returns what git printed, without the final newline.
func (w *wrapper) git(input io.Reader, args ...string) string {
	var out strings.Builder
	w.run(w.command(input, args...), &out)
	return strings.TrimSuffix(out.String(), "\n")
}

// ask is git for a question that may have no answer. A git that was killed has not said that there is none.
func (w *wrapper) ask(args ...string) string {
	out, err := w.command(nil, args...).Output()
	if git.ExitCode(err) < 0 && w.err == nil {
		w.err = fmt.Errorf("git fails in the clone: %w", err)
	}
	return strings.TrimSuffix(string(out), "\n")
}

func (w *wrapper) wrap() error {
	p := &w.parcel
	p.ID = w.order.ID
	p.GitDir = w.git(nil, "rev-parse", "--absolute-git-dir")
	head := cmp.Or(w.ask("rev-parse", "-q", "--verify", "HEAD^{commit}"), w.order.Base)
	p.Heads = []string{head}
	p.Branch = w.ask("symbolic-ref", "-q", "--short", "HEAD")
	if name, rest, ok := strings.Cut(w.ask("var", "GIT_AUTHOR_IDENT"), " <"); ok {
		p.Name = name
		p.Email, _, _ = strings.Cut(rest, ">")
	}
	defer w.ownIndex(head)()
	if w.conflictsResolved() {
		merging, _ := os.ReadFile(p.GitDir + "/MERGE_HEAD") // there is usually no merge
		p.Heads = append(p.Heads, w.present(strings.Fields(string(merging)))...)
	}
	p.Tree = w.stage(head)
	p.Tip = w.commit()
	haves := w.present(w.order.Haves)
	w.noteOtherCommits(haves)
	if w.err != nil || p.ID != 0 && (w.order.TreeOnly || p.Tip == w.order.Base) {
		return w.err
	}
	return w.send(haves)
}

func (w *wrapper) present(names []string) []string {
	if len(names) == 0 {
		return nil
	}
	return git.FoundCommits(w.git(git.Revisions(names, nil), git.FindCommits...) + "\n")
}

// commit returns a commit of the tree. The same files on the same heads always give the same commit.
func (w *wrapper) commit() string {
	p := w.parcel
	tree, date, _ := strings.Cut(w.git(nil, "rev-list", "-1", "--no-commit-header", "--format=%T %ct", p.Heads[0]), " ")
	if tree == p.Tree && len(p.Heads) == 1 {
		return p.Heads[0]
	}
	for _, role := range []string{"GIT_AUTHOR_", "GIT_COMMITTER_"} {
		w.env = append(w.env, role+"NAME="+cmp.Or(p.Name, git.Belay.Name), role+"EMAIL="+cmp.Or(p.Email, git.Belay.Email),
			role+"DATE=@"+cmp.Or(date, "0")+" +0000")
	}
	args := []string{"commit-tree", "--no-gpg-sign", "-m", w.order.Message, p.Tree}
	for _, head := range p.Heads {
		args = append(args, "-p", head)
	}
	return w.git(nil, args...)
}

// noteOtherCommits names the branches and the stash that have work which the tip lacks. A branch of the user's
// that the agent has not added to has none, wherever the user has moved it since.
func (w *wrapper) noteOtherCommits(haves []string) {
	refs := w.git(nil, "for-each-ref", "--format=%(refname)", "--no-merged", w.parcel.Tip, "refs/heads", "refs/stash")
	if refs != "" {
		inherited, _ := os.ReadFile(w.parcel.GitDir + "/" + clone.InheritedFile) // without it, more is named
		haves = slices.Concat(haves, w.present(strings.Fields(string(inherited))))
	}
	for ref := range strings.FieldsSeq(refs) {
		switch branch, isBranch := strings.CutPrefix(ref, "refs/heads/"); {
		case len(w.parcel.LeftBehind) >= maxListed:
		case !isBranch:
			w.leave("a stash")
		case w.git(git.Revisions([]string{ref}, haves), "rev-list", "-1", "--stdin", "--not", "--remotes") != "":
			w.leave("commits on the branch %.100q", branch)
		}
	}
}

func (w *wrapper) leave(format string, args ...any) {
	if len(w.parcel.LeftBehind) < maxListed {
		w.parcel.LeftBehind = append(w.parcel.LeftBehind, fmt.Sprintf(format, args...))
	}
}

func (w *wrapper) note(format string, args ...any) {
	if len(w.parcel.Notes) < maxListed {
		w.parcel.Notes = append(w.parcel.Notes, fmt.Sprintf(format, args...))
	}
}

func (w *wrapper) send(haves []string) error {
	part, err := w.parts.CreatePart(nil)
	if err != nil {
		return err
	}
	if err := json.NewEncoder(part).Encode(w.parcel); err != nil || w.order.TreeOnly {
		return err
	}
	if part, err = w.parts.CreatePart(nil); err != nil {
		return err
	}
	revisions := git.Revisions([]string{w.parcel.Tip}, haves)
	w.run(w.command(revisions, "pack-objects", "--revs", "--stdout", "--delta-base-offset", "-q"), part)
	return w.err
}

// wrapSubmodule returns the commit that has all of a submodule's work.
func (w *wrapper) wrapSubmodule(o order) string {
	o.Message, o.Withheld, o.TreeOnly = w.order.Message, w.order.Withheld, w.order.TreeOnly
	sub := &wrapper{order: o, ctx: w.ctx, parts: w.parts}
	path, _ := filepath.Rel(w.order.Top, o.Top)
	if err := sub.wrap(); err != nil {
		w.err = cmp.Or(w.err, fmt.Errorf("in the submodule %.200q, %w", path, err))
	}
	for _, left := range sub.parcel.LeftBehind {
		w.leave("%s in the submodule %.100q", left, path)
	}
	for _, note := range sub.parcel.Notes {
		w.note("in the submodule %.100q, %s", path, note)
	}
	return sub.parcel.Tip
}

// conflictsResolved reports whether no file of a merge under way still has git's markers. A merge that has them
// must not count as done, or they would land.
func (w *wrapper) conflictsResolved() bool {
	unmerged := w.git(nil, "diff-files", "-z", "--name-only", "--diff-filter=U")
	for _, name := range slices.Compact(fields(unmerged)) {
		path := filepath.Join(w.order.Top, name)
		if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		content, err := os.ReadFile(path)
		if err != nil || bytes.Contains(content, []byte("<<<<<<< ")) && bytes.Contains(content, []byte("\n>>>>>>> ")) {
			w.note("%.200q still has conflict markers", name)
			return false
		}
	}
	return true
}

// ownIndex makes git use a copy of the agent's index, which knows the files that have not changed.
func (w *wrapper) ownIndex(head string) (remove func()) {
	dir, err := os.MkdirTemp("", "index-")
	w.err = cmp.Or(w.err, err)
	theirs, ours := w.parcel.GitDir+"/index", dir+"/index"
	w.env = append(w.env, "GIT_INDEX_FILE="+ours)
	if !fspath.Exists(theirs) {
		w.git(nil, "read-tree", head)
	} else if w.err == nil {
		w.err = copyWithTime(theirs, ours)
	}
	return func() { _ = os.RemoveAll(dir) }
}

// copyWithTime keeps the time, by which git tells a file that changed just after it was staged.
func copyWithTime(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("the clone's index is not a file")
	}
	content, err := os.ReadFile(from)
	return cmp.Or(err, os.WriteFile(to, content, 0o600), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
