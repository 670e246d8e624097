package git

import (
	"encoding/binary"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/spec"
)

// A TrackedFile is an entry of an index.
type TrackedFile struct {
	// Path is from the top of the work tree.
	Path string
	// Object is the binary name of its staged content.
	Object []byte
	// stat is the file's status when git last read it, or nil if that proves nothing.
	stat []byte
}

// Unchanged reports whether a file with this status is the one that git staged. It goes by no flag of the index.
// changed is the change time, in Unix nanoseconds.
func (f TrackedFile) Unchanged(size, changed int64, inode uint64) bool {
	is := func(at int, value int64) bool { return binary.BigEndian.Uint32(f.stat[at:]) == uint32(value) }
	return f.stat != nil && is(0, changed/1e9) && is(4, changed%1e9) && is(20, int64(inode)) && is(36, size)
}

// Tracked returns the entries of the index, which git keeps in the order of their paths.
func (c Checkout) Tracked() (files []TrackedFile) {
	var st unix.Stat_t
	if unix.Lstat(c.GitDir+"/index", &st) != nil {
		return nil
	}
	data, _ := c.repository().indexFile()
	files = make([]TrackedFile, 0, len(data)/80) // a typical entry's size
	parseIndex(data, c.HashSize(), func(name []byte, e staged) bool {
		f := TrackedFile{Path: string(name), Object: e.object}
		// A file that is as new as the index may have changed again within the same tick of the clock.
		changed := int64(binary.BigEndian.Uint32(e.stat))*1e9 + int64(binary.BigEndian.Uint32(e.stat[4:]))
		if changed < st.Mtim.Nano() && !e.intended {
			f.stat = e.stat
		}
		files = append(files, f)
		return true
	})
	return files
}

func (c Checkout) repository() repository {
	return repository{top: c.Top, gitDir: c.GitDir, common: c.Common}
}

// HashSize is the length of the binary name of an object.
func (c Checkout) HashSize() int { return c.repository().config(User{}).hashSize() }

// Excludes returns the repository's own ignore rules, which are in no file of its work tree.
func (c Checkout) Excludes() string {
	text, _ := nolink.Read(c.Common+"/info/exclude", maxText)
	return string(text)
}

// UserExcludes returns the operator's global ignore rules, as an agent with this view has them.
func UserExcludes(v spec.View) string {
	for s := range settings(v.HomeFiles[globalFile]) {
		if text, copied := v.HomeFiles[strings.TrimPrefix(s.value, "~/")]; copied && s.key == "core.excludesfile" {
			return text
		}
	}
	return v.HomeFiles[".config/git/ignore"]
}
