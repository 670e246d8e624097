package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// An Identity is who made a commit or moved a ref.
type Identity struct{ Name, Email string }

// Belay is the identity of what belay does in nobody's name.
var Belay = Identity{Name: "belay", Email: "belay@localhost"}

// line is the identity and a time, as a commit or a reflog has them.
func (i Identity) line(at time.Time) string {
	plain := strings.NewReplacer("<", "", ">", "", "\n", "", "\x00", "")
	i = cmp.Or(i, Belay)
	return fmt.Sprintf("%s <%s> %d %s", plain.Replace(i.Name), plain.Replace(i.Email), at.Unix(), at.Format("-0700"))
}

// A Commit describes a commit to make. An identity that is left out is [Belay], and the time is now.
type Commit struct {
	Tree              string
	Parents           []string
	Author, Committer Identity
	Time              time.Time
	Message           string
}

// Text is the commit as git stores it, which is also what a signature covers.
func (c Commit) Text() string {
	if c.Time.IsZero() {
		c.Time = time.Now()
	}
	text := "tree " + c.Tree + "\n"
	for _, parent := range c.Parents {
		text += "parent " + parent + "\n"
	}
	text += "author " + c.Author.line(c.Time) + "\ncommitter " + c.Committer.line(c.Time) + "\n\n"
	return text + strings.TrimRight(strings.ReplaceAll(c.Message, "\x00", ""), "\n") + "\n"
}

// Commit stores a commit, and returns its name. No ref moves.
func (r *Repo) Commit(ctx context.Context, c Commit) (string, error) {
	if err := checkObjectNames(append([]string{c.Tree}, c.Parents...)...); err != nil {
		return "", err
	}
	return r.WriteObject(ctx, "commit", c.Text())
}

// WriteObject stores an object of a kind such as "blob", and returns its name.
func (r *Repo) WriteObject(ctx context.Context, kind, content string) (string, error) {
	args := []string{"hash-object", "-w", "--no-filters", "--stdin", "-t", kind}
	name, err := r.Capture(ctx, Call{Args: args, Stdin: strings.NewReader(content)})
	return strings.TrimSpace(name), err
}

// TreeOf returns the tree of a commit. It fails if the repository lacks the commit.
func (r *Repo) TreeOf(ctx context.Context, commit string) (string, error) {
	if err := checkObjectNames(commit); err != nil {
		return "", err
	}
	return r.Output(ctx, "rev-parse", "--verify", commit+"^{commit}^{tree}")
}

// IsAncestor reports whether the history of a commit holds another. A commit is its own ancestor.
func (r *Repo) IsAncestor(ctx context.Context, ancestor, of string) (bool, error) {
	if err := checkObjectNames(ancestor, of); err != nil {
		return false, err
	}
	_, err := r.Output(ctx, "merge-base", "--is-ancestor", ancestor, of)
	if ExitCode(err) == 1 {
		return false, nil
	}
	return err == nil, err
}

// A ConflictError says that two commits do not merge.
type ConflictError struct {
	Paths []string
	// Messages are git's own lines about the conflicts. They hold paths that an agent chose.
	Messages []string
}

func (e *ConflictError) Error() string {
	switch len(e.Paths) {
	case 0:
		return "the changes conflict"
	case 1:
		return fmt.Sprintf("the changes conflict in %.200q", e.Paths[0])
	}
	return fmt.Sprintf("the changes conflict in %.200q and %d more", e.Paths[0], len(e.Paths)-1)
}

// Merge merges two commits with no work tree, and returns the tree. A conflict is a [*ConflictError]. Git's built-in
// merge drivers apply, as the top .gitattributes of ours names them. It needs git 2.38.
func (r *Repo) Merge(ctx context.Context, ours, theirs string) (tree string, err error) {
	if err := checkObjectNames(ours, theirs); err != nil {
		return "", err
	}
	attributes, err := r.Output(ctx, "cat-file", "blob", ours+":.gitattributes")
	if ExitCode(err) < 0 { // most projects have none, but a git that was killed has not said so
		return "", err
	}
	file := r.own + "/merge-attributes"
	if err := os.WriteFile(file, []byte(attributes+"\n"), 0o600); err != nil {
		return "", err
	}
	out, err := r.Capture(ctx, Call{
		Args: []string{"merge-tree", "--write-tree", "-z", "--name-only", "--messages", ours, theirs},
		Env:  asVariables([]setting{{key: "core.attributesfile", value: file}}),
	})
	fields := strings.Split(out, "\x00")
	switch code := ExitCode(err); {
	case code == 0:
		return fields[0], checkObjectNames(fields[0])
	case code == 1 && IsObjectName(fields[0]):
		return "", conflictIn(fields[1:])
	case code == 129:
		return "", errors.New("merging needs git 2.38 or later")
	}
	return "", err
}

// conflictIn reads the paths that merge-tree lists, and the messages after the empty field.
func conflictIn(fields []string) *ConflictError {
	end := max(slices.Index(fields, ""), 0)
	conflict := &ConflictError{Paths: fields[:end]}
	for _, field := range fields[end:] {
		if strings.HasPrefix(field, "CONFLICT") && strings.HasSuffix(field, "\n") {
			conflict.Messages = append(conflict.Messages, strings.TrimSpace(field))
		}
	}
	return conflict
}
