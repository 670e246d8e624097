package run

import (
	"fmt"
	"time"
)

// Changes are the difference between two snapshots of an agent's files.
type Changes struct {
	// Base and Head name the snapshots before and after, as git names trees.
	Base string `json:"base"`
	Head string `json:"head"`
	// Files lists the first changed files, by path. Total counts them all.
	Files []ChangedFile `json:"files"`
	Total ChangeCount   `json:"total"`
	// Root is the folder that the paths start from: the top of the repository, or else the agent's directory.
	Root string `json:"root,omitempty"`
	// Branch is the branch that was checked out at the end.
	Branch string `json:"branch,omitempty"`
	// BaseCommit and HeadCommit were checked out before and after.
	BaseCommit string `json:"base_commit,omitempty"`
	HeadCommit string `json:"head_commit,omitempty"`
	// Notes say what is left out, and what may not be the agent's work. Show them with the files. They are safe
	// to print.
	Notes []string `json:"notes,omitempty"`
}

// A ChangedFile counts the lines that changed in one file. A binary or omitted file has no counts.
type ChangedFile struct {
	// Path is in double quotes, with escapes, if it is not UTF-8.
	Path    string `json:"path"`
	Added   *int   `json:"added"`
	Removed *int   `json:"removed"`
	// How is "added", "modified", "deleted", or "renamed" from the path From.
	How  string `json:"how,omitempty"`
	From string `json:"from,omitempty"`
	// Omitted says why the patch does not have the file.
	Omitted string `json:"omitted,omitempty"`
}

// A ChangeCount counts changed files, and the lines that were added to them and removed.
type ChangeCount struct {
	Files   int `json:"files"`
	Added   int `json:"added"`
	Removed int `json:"removed"`
}

// String is as in "2 files, +10 -3".
func (c ChangeCount) String() string {
	switch c.Files {
	case 0:
		return "no files"
	case 1:
		return fmt.Sprintf("1 file, +%d -%d", c.Added, c.Removed)
	}
	return fmt.Sprintf("%d files, +%d -%d", c.Files, c.Added, c.Removed)
}

// A Diff is the change of a run or of one turn, with its patch.
type Diff struct {
	Changes
	// Patch is in git's format, and is an agent's text.
	Patch []byte `json:"patch"`
}

// FilesChanged records what a turn changed. With no Turn, it records what the whole run changed, at its end.
type FilesChanged struct {
	Turn int `json:"turn,omitempty"`
	// Changes is nil if they are not known, and Error then says why.
	Changes *Changes `json:"changes,omitempty"`
	Error   string   `json:"error,omitempty"`
	// SoFar counts what has changed since the run began.
	SoFar *ChangeCount `json:"so_far,omitempty"`
	// Commits are the newest that the run added to the branch which it ended on, newest first.
	Commits []string `json:"commits,omitempty"`
}

// String puts the event in words.
func (e FilesChanged) String() string {
	subject := "the run"
	if e.Turn > 0 {
		subject = fmt.Sprint("turn ", e.Turn)
	}
	if e.Changes == nil {
		return fmt.Sprintf("cannot tell what %s changed: %s", subject, e.Error)
	}
	return fmt.Sprintf("%s changed %s", subject, e.Changes.Total)
}

func (FilesChanged) kind() string { return "changes" }

func (e FilesChanged) apply(f *Facts, _ time.Time) error {
	f.Changed = e.SoFar
	if e.Changes != nil {
		f.Branch = e.Changes.Branch
	}
	return nil
}
