package snapshot

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/trust"
)

// borrowTimeout bounds the reading of a repository, in which an agent may have put a pipe for an object.
const borrowTimeout = 20 * time.Second

// keepEarlier copies what the changed files held before, if only the repository or the first snapshot has it.
// The first may be pruned by git, and the second is emptied when the run ends.
func (t *taking) keepEarlier(ctx context.Context, h *history) error {
	var places []place
	borrowed := map[string][]*change{}
	for i := range t.Changes {
		c := &t.Changes[i]
		switch {
		case c.Old.Mode == 0 || c.Old.Lost != "" || c.Old.Kept.Snapshot > 0:
		case t.kept[c.Old.ID].Line > 0:
			c.Old.Kept = t.kept[c.Old.ID]
		case c.Old.Kept.Line > 0:
			places = append(places, c.Old.Kept)
		default:
			c.Old.Lost = gone
			borrowed[c.Old.ID] = append(borrowed[c.Old.ID], c)
		}
	}
	contents, err := h.read(places)
	if err != nil {
		return err
	}
	err = h.borrow(ctx, sortedKeys(borrowed), func(id string, content []byte, lost string) {
		for _, c := range borrowed[id] {
			c.Old.Lost = lost
			if lost == "" {
				t.keepBorrowed(c, content)
			}
		}
	})
	for i := range t.Changes {
		c := &t.Changes[i]
		if content, ok := contents[c.Old.Kept]; ok {
			t.keep(&c.Old, content)
		}
		if err != nil && c.Old.Lost == gone {
			c.Old.Lost = "git cannot read its earlier content"
		}
		if c.New.ID == c.Old.ID {
			c.New.Kept, c.New.Lost, c.New.CRLF = c.Old.Kept, c.Old.Lost, c.Old.CRLF
		}
	}
	if err != nil {
		slog.Warn("cannot read the repository's objects", "err", err)
	}
	t.Changes = slices.DeleteFunc(t.Changes, change.none)
	return nil
}

// keepBorrowed keeps a file's staged content. If that has another size than the file had, git converted it.
func (t *taking) keepBorrowed(c *change, staged []byte) {
	switch size := int(c.Old.Stamp.Size); {
	case len(staged) == size:
		t.keep(&c.Old, staged)
	case len(staged)+bytes.Count(staged, []byte("\n")) >= size && len(staged) < size && !isPointer(staged):
		c.Old.CRLF = true
		t.keep(&c.Old, staged)
	case c.New.Mode == c.Old.Mode && t.matchesPointer(c.New, staged):
		touched := c.Old
		touched.Stamp = c.New.Stamp
		t.Restamped = append(t.Restamped, touched)
		c.New = c.Old
	default:
		c.Old.Lost = filtered
		if c.New.Mode != 0 {
			c.New.Lost = filtered
		}
	}
}

func isPointer(staged []byte) bool { return bytes.HasPrefix(staged, []byte("version https://git-lfs")) }

// matchesPointer reports whether a file is the one that an LFS pointer names.
func (t *taking) matchesPointer(f file, staged []byte) bool {
	if !isPointer(staged) || !bytes.Contains(staged, fmt.Appendf(nil, "\nsize %d\n", f.Stamp.Size)) {
		return false
	}
	digest, err := nolink.Sum(t.area.absolute(f.Path), maxCompared-t.compared)
	t.compared += digest.Size
	return err == nil && bytes.Contains(staged, []byte("\noid sha256:"+digest.SHA256+"\n"))
}

// borrow reads blobs from the area's repositories. It skips one that is missing, or that is not what its name says.
func (h *history) borrow(ctx context.Context, ids []string, each func(id string, content []byte, lost string)) error {
	if len(ids) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, borrowTimeout)
	defer cancel()
	scratch, err := h.scratch(h.area().lenders()...)
	if err != nil {
		return err
	}
	defer scratch.Remove()
	var input []byte
	for _, id := range ids {
		input = append(input, hexName(id)+"\n"...)
	}
	return scratch.Run(ctx, input, func(out *bufio.Reader) error {
		for _, id := range ids {
			header, err := out.ReadString('\n')
			if err != nil {
				return err
			}
			var name, kind string
			var size int64
			if n, _ := fmt.Sscan(header, &name, &kind, &size); n < 3 {
				continue
			}
			if size > maxFile {
				each(id, nil, tooLarge)
				if _, err := io.CopyN(io.Discard, out, size+1); err != nil {
					return err
				}
				continue
			}
			content := make([]byte, size+1)
			if _, err := io.ReadFull(out, content); err != nil {
				return err
			}
			if objectID(h.area().HashSize, "blob", content[:size]) == id {
				each(id, content[:size], "")
			}
		}
		return nil
	}, "cat-file", "--batch")
}

// scratch looks for git in the system's folders first, since a keeper has no PATH and a team file can set the agent's.
func (h *history) scratch(lenders ...git.Checkout) (git.Scratch, error) {
	a := h.area()
	folders := "/usr/bin:/bin:/usr/local/bin:" + os.Getenv("PATH") + ":" + a.Path
	program, err := trust.Of(h.dir.Agent().State()).LookIn(folders, "git", a.Root)
	if err != nil {
		return git.Scratch{}, err
	}
	return git.NewScratch(h.dir.Snapshots(), program, a.HashSize, lenders...)
}
