package snapshot

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"maps"
	"slices"
	"strconv"
	"strings"
)

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func hexName(id string) string { return hex.EncodeToString([]byte(id)) }

// newHash returns the hash of a repository whose object names have this many bytes.
func newHash(size int) hash.Hash {
	if size == sha256.Size {
		return sha256.New()
	}
	return sha1.New()
}

// objectID returns git's binary name for an object.
func objectID(hashSize int, kind string, data []byte) string {
	sum := newHash(hashSize)
	fmt.Fprintf(sum, "%s %d\x00", kind, len(data))
	sum.Write(data)
	return string(sum.Sum(nil))
}

// buildTree returns the name of the tree of some files, which are in order and share the first depth bytes of their
// paths. It calls name for each tree on the way.
func buildTree(files []file, depth int, name func(tree []byte) string) string {
	var tree []byte
	for len(files) > 0 {
		f := files[0]
		entry, _, isFolder := strings.Cut(f.Path[depth:], "/")
		count := 1
		if isFolder {
			folder := f.Path[:depth+len(entry)+1]
			for count < len(files) && strings.HasPrefix(files[count].Path, folder) {
				count++
			}
			f.Mode, f.ID = 0o40000, buildTree(files[:count], len(folder), name)
		}
		tree = append(strconv.AppendUint(tree, uint64(f.Mode), 8), ' ')
		tree = append(append(tree, entry...), 0)
		tree = append(tree, f.ID...)
		files = files[count:]
	}
	return name(tree)
}

// treeName returns git's name for the tree of all files.
func treeName(hashSize int, files []file) string {
	return hexName(buildTree(files, 0, func(tree []byte) string { return objectID(hashSize, "tree", tree) }))
}
