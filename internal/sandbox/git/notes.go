package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// noteAttempts bounds how often a note is written again because someone else has added one meanwhile.
const noteAttempts = 20

// SetNote gives a commit a note in a ref such as refs/notes/belay, and replaces any note that it had there.
func (r *Repo) SetNote(ctx context.Context, ref, commit, text string) error {
	if err := checkObjectNames(commit); err != nil {
		return err
	}
	blob, err := r.WriteObject(ctx, "blob", text)
	if err != nil {
		return err
	}
	for range noteAttempts {
		err = r.addNote(ctx, ref, commit, blob)
		if !errors.Is(err, ErrMoved) {
			break
		}
	}
	return err
}

// addNote has git build the new notes under a ref of the temporary git directory, and then moves the real ref.
func (r *Repo) addNote(ctx context.Context, ref, commit, blob string) error {
	const draft = "refs/notes/draft"
	old, err := r.Ref(ref)
	if err != nil {
		return err
	}
	reset := []string{"update-ref", draft, old}
	if old == "" {
		reset = []string{"update-ref", "-d", draft}
	}
	if err := r.Run(ctx, Call{Args: reset}); err != nil {
		return err
	}
	add := Call{Args: []string{"notes", "--ref", draft, "add", "--force", "--reuse-message", blob, commit}}
	for _, who := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		add.Env = append(add.Env, who+"_NAME="+Belay.Name, who+"_EMAIL="+Belay.Email)
	}
	if err := r.Run(ctx, add); err != nil {
		return err
	}
	next, err := r.Output(ctx, "rev-parse", "--verify", draft)
	if err != nil {
		return err
	}
	return r.UpdateRef(ctx, RefUpdate{Ref: ref, Old: old, New: next, Message: "belay: note for " + commit})
}

// Notes returns the blob of each note in a ref, by the object that it is about. It is nil if there is no such ref.
func (r *Repo) Notes(ctx context.Context, ref string) (map[string]string, error) {
	head, err := r.Ref(ref)
	if head == "" || err != nil {
		return nil, err
	}
	listing, err := r.Output(ctx, "ls-tree", "-r", "-z", head)
	notes := map[string]string{}
	for entry := range strings.SplitSeq(listing, "\x00") {
		about, path, _ := strings.Cut(entry, "\t")
		if fields := strings.Fields(about); len(fields) == 3 && fields[1] == "blob" {
			notes[strings.ReplaceAll(path, "/", "")] = fields[2]
		}
	}
	return notes, err
}

// ErrTooLarge is the error of an object that is past the caller's limit.
var ErrTooLarge = errors.New("it is too large")

// ReadObjects calls each with the content of every named object, in order, from one run of git. For an object of more
// than limit bytes, each gets [ErrTooLarge] instead. An object that is missing is an error.
func (r *Repo) ReadObjects(ctx context.Context, names []string, limit int, each func(int, []byte, error)) error {
	if err := checkObjectNames(names...); err != nil || len(names) == 0 {
		return err
	}
	out, in := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		list := strings.NewReader(strings.Join(names, "\n") + "\n")
		in.CloseWithError(r.Run(ctx, Call{Args: []string{"cat-file", "--batch"}, Stdin: list, Stdout: in}))
	}()
	defer func() {
		_ = out.Close()
		<-done
	}()
	reader := bufio.NewReader(out)
	for i := range names {
		content, err := readBatchEntry(reader, limit)
		if err != nil && !errors.Is(err, ErrTooLarge) {
			return fmt.Errorf("cannot read the object %s: %w", names[i], err)
		}
		each(i, content, err)
	}
	return nil
}

func readBatchEntry(reader *bufio.Reader, limit int) ([]byte, error) {
	header, err := reader.ReadString('\n')
	if err != nil {
		return nil, err
	}
	var name, kind string
	var size int
	if _, err := fmt.Sscan(header, &name, &kind, &size); err != nil {
		return nil, errors.New("the repository lacks it")
	}
	if size > limit {
		if _, err := reader.Discard(size + 1); err != nil {
			return nil, err
		}
		return nil, ErrTooLarge
	}
	content := make([]byte, size+1)
	_, err = io.ReadFull(reader, content)
	return content[:size], err
}
