package trust

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/base/nolink"
)

// NoteCheckout records who could have written a tree that belay has just checked out. ref is the real path of the
// branch's ref. No agent ran meanwhile, but one may have made the commit. So each link and script in the tree
// is recorded as an agent's work, unless the checkout at origin has the same one from the operator.
func (l Ledger) NoteCheckout(tree, origin, ref string) error {
	spans, err := l.spans(ref)
	if err == nil && len(spans) > 0 {
		err = filepath.WalkDir(tree, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			return l.noteCopy(path, origin+path[len(tree):])
		})
	}
	if err != nil {
		return fmt.Errorf("cannot record what was checked out in %s: %w", tree, err)
	}
	return nil
}

func (l Ledger) noteCopy(path, original string) error {
	lead := leadsTo(path)
	if lead == "" || lead == leadsTo(original) && l.Check(filepath.Dir(original)) == nil && !l.Changed(original) {
		return nil
	}
	t, err := timesOf(path)
	if err != nil {
		return err
	}
	return l.appendSpan(Key(path), span{from: t.changed - 1, to: t.changed})
}

// leadsTo describes the target of a link or the interpreter of a script. For any other file it returns "".
func leadsTo(path string) string {
	if target, err := os.Readlink(path); err == nil {
		return "-> " + target
	}
	if info, err := os.Lstat(path); err != nil || info.Mode()&0o111 == 0 {
		return ""
	}
	f, err := nolink.OpenRegular(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	const longestFirstLine = 256 // as the kernel reads it
	first, _ := bufio.NewReader(io.LimitReader(f, longestFirstLine)).ReadString('\n')
	if !strings.HasPrefix(first, "#!") {
		return ""
	}
	return first
}
