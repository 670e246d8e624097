package repo

import (
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/lazy"
)

// Checkout is where a work tree stands.
type Checkout struct {
	Top, GitDir, Common string
	// Branch is empty when the head is detached, and Head before the first commit.
	Branch, Head string
}

var objectName = lazy.Regexp(`^[0-9a-f]{40}([0-9a-f]{24})?$`)

// Locate returns the checkout that holds dir, if there is one.
func Locate(dir string) (Checkout, bool) {
	r, ok := find(dir)
	if !ok || !r.vouched() {
		return Checkout{}, false
	}
	c := Checkout{Top: r.top, GitDir: r.gitDir, Common: r.common}
	head := line(r.gitDir + "/HEAD")
	if ref, symbolic := strings.CutPrefix(head, "ref: "); symbolic && filepath.IsLocal(ref) {
		c.Branch, head = strings.TrimPrefix(ref, "refs/heads/"), c.resolve(ref)
	}
	if objectName().MatchString(head) {
		c.Head = head
	}
	return c, true
}

// resolve returns what a ref holds, loose or packed, or "".
func (c Checkout) resolve(ref string) string {
	if loose := line(filepath.Join(c.Common, ref)); loose != "" {
		return loose
	}
	if before, _, found := strings.Cut(string(read(c.Common+"/packed-refs", 64*maxText)), " "+ref+"\n"); found {
		return before[strings.LastIndexByte(before, '\n')+1:]
	}
	return ""
}
