package git

import (
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/nolink"
)

// Checkout describes a work tree and the commit that it is at.
type Checkout struct {
	Top, GitDir, Common string
	// Branch is empty when the head is detached, and Head before the first commit.
	Branch, Head string
	// store is where git's scratch files go.
	store Store
}

var objectName = lazy.Regexp(`^[0-9a-f]{40}([0-9a-f]{24})?$`)

const maxPackedRefs = 64 << 20

// Locate returns the checkout that holds dir, if there is one. To run git on it, use [Store.Locate].
func Locate(dir string) (Checkout, bool) { return Store("").Locate(dir) }

// Locate returns the checkout that holds dir, if there is one.
func (s Store) Locate(dir string) (Checkout, bool) {
	r, ok := findRepository(dir)
	if !ok || !r.ownsWorkTree() {
		return Checkout{}, false
	}
	c := Checkout{Top: r.top, GitDir: r.gitDir, Common: r.common, store: s}
	head := readLine(r.gitDir + "/HEAD")
	if ref, symbolic := strings.CutPrefix(head, "ref: "); symbolic && filepath.IsLocal(ref) {
		c.Branch = strings.TrimPrefix(ref, "refs/heads/")
		head = c.resolve(ref)
	}
	if objectName().MatchString(head) {
		c.Head = head
	}
	return c, true
}

// resolve returns what a ref holds, loose or packed, or "".
func (c Checkout) resolve(ref string) string {
	if loose, _ := nolink.Read(filepath.Join(c.Common, ref), maxText); len(loose) > 0 {
		return strings.TrimSpace(string(loose))
	}
	packed, _ := nolink.Read(c.Common+"/packed-refs", maxPackedRefs)
	if before, _, found := strings.Cut(string(packed), " "+ref+"\n"); found {
		return before[strings.LastIndexByte(before, '\n')+1:]
	}
	return ""
}
