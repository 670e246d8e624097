package repo

import (
	"bytes"
	"encoding/binary"
	"iter"
	"path/filepath"
	"strings"
)

const (
	maxIndex = 64 << 20
	// maxWalk bounds the entries looked at in a search for untracked files.
	maxWalk     = 200_000
	gitlinkMode = 0o160000
)

// staged is what the index holds for a path.
type staged struct {
	mode   uint32
	object []byte
}

// tracked yields each path in the index, valid until the next.
func (r repository) tracked(c *config) iter.Seq2[[]byte, staged] {
	return func(yield func([]byte, staged) bool) {
		data := read(r.gitDir+"/index", maxIndex)
		if len(data) < 12 || string(data[:4]) != "DIRC" {
			return
		}
		version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
		flags := 40 + 20 // after the stat data and the object's name
		if c.last("extensions.objectformat") == "sha256" {
			flags = 40 + 32
		}
		var name []byte
		for data = data[12:]; count > 0 && len(data) > flags+4; count-- {
			start, keep := flags+2, 0
			if data[flags]&0x40 != 0 {
				start += 2
			}
			if version == 4 { // a name says how much of the one before it to drop
				drop := int(data[start] & 0x7f)
				for start++; data[start-1]&0x80 != 0 && start < len(data) && drop <= len(name); start++ {
					drop = (drop+1)<<7 | int(data[start]&0x7f)
				}
				keep = len(name) - drop
			}
			length := bytes.IndexByte(data[start:], 0)
			if length < 0 || keep < 0 || keep+length > 4096 {
				return
			}
			name = append(name[:keep], data[start:start+length]...)
			if !yield(name, staged{binary.BigEndian.Uint32(data[24:]), data[40:flags]}) {
				return
			}
			end := start + length + 1
			if version != 4 {
				end = (end + 7) &^ 7
			}
			data = data[min(end, len(data)):]
		}
	}
}

// mark notes each path that git tracks, here and in submodules, and whether it is a directory.
func (r repository) mark(isDir map[string]bool) {
	isDir[r.top+"/.git"] = false
	for name, entry := range r.tracked(r.config(User{})) {
		if len(isDir) > maxWalk {
			return
		}
		path := filepath.Join(r.top, string(name))
		if _, seen := isDir[path]; seen || !strings.HasPrefix(path, r.top+"/") {
			continue
		}
		if isDir[path] = entry.mode == gitlinkMode; isDir[path] {
			if sub, ok := at(path); ok {
				sub.mark(isDir)
			}
		}
		for path = filepath.Dir(path); path != r.top && !isDir[path]; path = filepath.Dir(path) {
			isDir[path] = true
		}
	}
}

// untracked lists what the work tree holds outside dir that git does not track.
// It fails if git tracks nothing in dir, or if there is too much to list.
func (r repository) untracked(dir string) (found []string, ok bool) {
	isDir := map[string]bool{}
	if r.mark(isDir); !isDir[dir] || len(isDir) > maxWalk {
		return nil, false
	}
	for todo := []string{r.top}; len(todo) > 0; todo = todo[1:] {
		paths, all := list(todo[0], maxWalk)
		for _, path := range paths {
			switch descend, tracked := isDir[path]; {
			case tracked && !descend || path == dir || isLink(path):
			case tracked:
				todo = append(todo, path)
			default:
				found = append(found, path)
			}
		}
		if !all || len(found) > maxEntries {
			return nil, false
		}
	}
	return found, true
}
