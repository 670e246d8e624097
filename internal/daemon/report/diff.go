package report

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/run"
)

// The most that the page shows of one run's patch.
const (
	maxFiles     = 200
	maxFileLines = 400
	maxDiffLines = 2000
	maxLineBytes = 500
)

const (
	modeLink      = 0o120000
	modeSubmodule = 0o160000
)

// MaxPatch is how much of a run's patch is read.
const MaxPatch = 16 << 20

// AddDiff adds the start of each file in a run's patch. If the work has no Changes, it counts them from the patch.
func AddDiff(w *evidence.Work, patch io.Reader) {
	text, readErr := textOf(patch)
	files, _, err := gitdiff.Parse(text)
	if readErr != nil || err != nil {
		w.DiffError = "the change is too large, or could not be read to its end"
	}
	if w.Changes == nil && (len(files) > 0 || w.DiffError == "") {
		w.Changes = changesOf(files)
	}
	files = files[:min(len(files), maxFiles)]
	share := shareOf(files)
	w.Diff = nil
	for _, f := range files {
		w.Diff = append(w.Diff, fileDiff(f, share))
	}
}

func changesOf(files []*gitdiff.File) *run.Changes {
	c := &run.Changes{Total: run.ChangeCount{Files: len(files)}}
	for _, f := range files {
		var added, removed int
		for _, fragment := range f.TextFragments {
			added += int(fragment.LinesAdded)
			removed += int(fragment.LinesDeleted)
		}
		changed := run.ChangedFile{Path: cmp.Or(f.NewName, f.OldName)}
		if !f.IsBinary {
			changed.Added, changed.Removed = &added, &removed
		}
		c.Files = append(c.Files, changed)
		c.Total.Added += added
		c.Total.Removed += removed
	}
	return c
}

// shareOf returns how many lines each file may have, so that a few long files leave room for the others.
func shareOf(files []*gitdiff.File) int {
	lengths := make([]int, len(files))
	for i, f := range files {
		for _, fragment := range f.TextFragments {
			lengths[i] += 1 + len(fragment.Lines)
		}
	}
	slices.Sort(lengths)
	room := maxDiffLines
	for i, length := range lengths {
		if even := room / (len(lengths) - i); length > even {
			return min(even, maxFileLines)
		}
		room -= length
	}
	return maxFileLines
}

// textOf returns the start of a patch, without the content of binary files, which the parser would inflate.
func textOf(patch io.Reader) (io.Reader, error) {
	var text bytes.Buffer
	lines := bufio.NewScanner(patch)
	lines.Buffer(nil, MaxPatch)
	for binary := false; lines.Scan(); {
		line := lines.Text()
		binary = binary && !strings.HasPrefix(line, "diff --git ")
		switch {
		case text.Len() > MaxPatch:
			return &text, bufio.ErrTooLong
		case line == "GIT binary patch":
			binary = true
			text.WriteString("Binary files differ\n")
		case !binary:
			text.WriteString(line + "\n")
		}
	}
	return &text, lines.Err()
}

func fileDiff(f *gitdiff.File, room int) evidence.FileDiff {
	d := evidence.FileDiff{Path: cmp.Or(f.NewName, f.OldName), How: how(f)}
	if forSecrets(f.NewName) || forSecrets(f.OldName) {
		d.How = evidence.Join(", ", d.How, "may hold secrets, so its lines are not shown")
		return d
	}
	for _, fragment := range f.TextFragments {
		before, after := fragment.OldPosition, fragment.NewPosition
		if before > 1 && len(d.Lines) < room {
			heading, _ := cut(redact.Text(fragment.Comment), maxLineBytes)
			d.Lines = append(d.Lines, evidence.DiffLine{Op: "@", Text: heading})
		}
		for _, l := range fragment.Lines {
			if len(d.Lines) >= room {
				d.Omitted++
				continue
			}
			text, _ := cut(strings.TrimSuffix(l.Line, "\n"), 4*maxLineBytes)
			if l.Old() { // the operator's own lines, unlike the agent's, need not be exact to be reviewed
				text = redact.Text(text)
			}
			text, wasCut := cut(text, maxLineBytes)
			line := evidence.DiffLine{Op: l.Op.String(), Number: after, Text: text + when(wasCut, " … (cut short)")}
			if l.Op == gitdiff.OpDelete {
				line.Number = before
			}
			if l.Old() {
				before++
			}
			if l.New() {
				after++
			}
			d.Lines = append(d.Lines, line)
		}
	}
	return d
}

// secretFiles are the usual names of files that hold secrets. A page is made to be sent to others.
var secretFiles = []string{
	".env", ".env.*", "*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials",
	"*.pem", "*.key", "*.tfvars", "id_rsa", "id_ecdsa", "id_ed25519", "credentials", "credentials.json",
}

func forSecrets(file string) bool {
	return slices.ContainsFunc(secretFiles, func(pattern string) bool {
		matches, _ := path.Match(pattern, path.Base(file)) // the patterns are valid
		return matches
	})
}

// how says what happened to a file besides a change of its lines.
func how(f *gitdiff.File) string {
	mode := cmp.Or(f.NewMode, f.OldMode)
	modeChanged := f.OldMode != 0 && f.NewMode != 0 && f.OldMode != f.NewMode
	return evidence.Join(", ",
		when(f.IsNew, "new"),
		when(f.IsDelete, "deleted"),
		when(f.IsRename, fmt.Sprint("was ", f.OldName)),
		when(f.IsCopy, fmt.Sprint("copy of ", f.OldName)),
		when(f.IsBinary, "not text"),
		when(mode == modeLink, "a link"),
		when(mode == modeSubmodule, "another repository"),
		when(modeChanged && mode&0o100 != 0, "can now be run"),
		when(modeChanged && mode&0o100 == 0, "can no longer be run"))
}

// cut returns at most limit bytes of text, in whole characters.
func cut(text string, limit int) (_ string, wasCut bool) {
	if len(text) <= limit {
		return text, false
	}
	return strings.ToValidUTF8(text[:limit], ""), true
}
