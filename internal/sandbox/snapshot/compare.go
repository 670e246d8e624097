package snapshot

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// maxDiffed bounds the content that goes into one patch, and maxPatch the patch.
const (
	maxDiffed = 128 << 20
	maxPatch  = 3 * maxDiffed
)

// A comparison is the work of one diff.
type comparison struct {
	api.DiffOptions
	// shown are the changes that go to git. The others are in files already.
	shown []change
	files []run.ChangedFile
	patch []byte
	// blanked means that a secret was taken out.
	blanked bool
}

// choose leaves out the changes that no patch can hold.
func (c *comparison) choose(changes []change) {
	size := func(c change) int64 { return c.Old.Stamp.Size + c.New.Stamp.Size }
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(size(a), size(b)) })
	room := int64(maxDiffed)
	for _, one := range changes {
		why := cmp.Or(one.Old.Lost, one.New.Lost)
		switch {
		case why != "":
		case slices.ContainsFunc(strings.Split(one.path(), "/"), reservedName):
			why = "git refuses its name"
		case size(one) > room:
			why = "the patch had no room for it"
		default:
			room -= size(one)
			c.shown = append(c.shown, one)
			continue
		}
		c.omit(one, why)
	}
	slices.SortFunc(c.shown, func(a, b change) int { return strings.Compare(a.path(), b.path()) })
}

// reservedName reports whether some file system takes a name for .git.
func reservedName(name string) bool {
	name, _, _ = strings.Cut(strings.ReplaceAll(strings.ToLower(name), `\`, ":"), ":")
	name = strings.TrimRight(name, ". ")
	return name == ".git" || name == "git~1"
}

func (c *comparison) omit(one change, why string) {
	c.files = append(c.files, run.ChangedFile{Path: one.path(), How: one.how(), Omitted: why})
}

func (c change) how() string {
	switch {
	case c.Old.Mode == 0:
		return "added"
	case c.New.Mode == 0:
		return "deleted"
	}
	return "modified"
}

// run has git compare two trees that hold only the changed files.
func (c *comparison) run(ctx context.Context, h *history) error {
	if len(c.shown) == 0 {
		return nil
	}
	var places []place
	for _, one := range c.shown {
		places = append(places, c.source(one.Old), c.source(one.New))
	}
	contents, err := h.read(slices.DeleteFunc(places, func(p place) bool { return p.Line == 0 }))
	if err != nil {
		return err
	}
	scratch, err := h.scratch()
	if err != nil {
		return err
	}
	defer scratch.Remove()
	objects := newPack(h.area().HashSize)
	var before, after []file
	add := func(files []file, f file, toLF bool) []file {
		if f.Mode == 0 {
			return files
		}
		content := contents[c.source(f)]
		if toLF && bytes.IndexByte(content, 0) < 0 {
			content = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
		}
		f.ID = objects.add("blob", content)
		return append(files, f)
	}
	for _, one := range c.shown {
		before = add(before, one.Old, false)
		after = add(after, one.New, one.Old.CRLF)
	}
	args := c.arguments(objects.addTree(before), objects.addTree(after))
	if err := objects.save(scratch.Objects()); err != nil {
		return err
	}
	return scratch.Run(ctx, nil, c.parse, args...)
}

// arguments make git print what parse reads.
func (c *comparison) arguments(before, after string) []string {
	args := []string{"diff-tree", "-r", "-z", "--numstat", "--find-renames"}
	if !c.NoPatch {
		args = append(args, "--patch")
	}
	if !c.NoPatch && !c.TextOnly {
		args = append(args, "--binary")
	}
	return append(args, before, after)
}

// source returns the place of the content that a file is shown with.
func (c *comparison) source(f file) place {
	if c.Redacted && f.Blanked.Line > 0 {
		c.blanked = true
		return f.Blanked
	}
	return f.Kept
}

// parse reads the counts of each file, and then the patch, which follows an empty entry.
func (c *comparison) parse(out *bufio.Reader) error {
	next := func() (string, error) {
		text, err := out.ReadString(0)
		return strings.TrimSuffix(text, "\x00"), err
	}
	for {
		entry, err := next()
		if entry == "" && errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if entry == "" {
			break
		}
		fields := strings.SplitN(entry, "\t", 3)
		if len(fields) < 3 {
			return fmt.Errorf("git printed %q for a file's counts", entry)
		}
		f := run.ChangedFile{Path: fields[2], Added: number(fields[0]), Removed: number(fields[1])}
		if f.Path == "" {
			f.How = "renamed"
			f.From, _ = next()
			f.Path, _ = next()
		} else if at, ok := slices.BinarySearchFunc(c.shown, f.Path, compareChange); ok {
			f.How = c.shown[at].how()
		}
		c.files = append(c.files, f)
	}
	var err error
	c.patch, err = io.ReadAll(io.LimitReader(out, maxPatch+1))
	if len(c.patch) > maxPatch {
		return errors.New("the patch is too large")
	}
	return err
}

func compareChange(c change, path string) int { return strings.Compare(c.path(), path) }

// number returns nil for the dash that stands for the count of a binary file.
func number(text string) *int {
	n, err := strconv.Atoi(text)
	if err != nil {
		return nil
	}
	return &n
}
