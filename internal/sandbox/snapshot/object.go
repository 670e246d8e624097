package snapshot

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func hexName(id string) string { return hex.EncodeToString([]byte(id)) }

// objectID returns git's binary name for an object.
func objectID(hashSize int, kind string, data []byte) string {
	sum := sha1.New()
	if hashSize == sha256.Size {
		sum = sha256.New()
	}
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

// An objectWriter writes loose objects, and keeps the first error.
type objectWriter struct {
	dir      string
	hashSize int
	zip      *zlib.Writer
	err      error
}

func (w *objectWriter) write(kind string, data []byte) (id string) {
	id = objectID(w.hashSize, kind, data)
	if w.zip == nil {
		w.zip, _ = zlib.NewWriterLevel(io.Discard, zlib.NoCompression)
	}
	var object bytes.Buffer
	w.zip.Reset(&object)
	fmt.Fprintf(w.zip, "%s %d\x00", kind, len(data))
	_, _ = w.zip.Write(data) // Close returns the error
	name := hexName(id)
	folder := filepath.Join(w.dir, name[:2])
	if w.err == nil {
		w.err = errors.Join(
			w.zip.Close(),
			os.MkdirAll(folder, 0o700),
			os.WriteFile(filepath.Join(folder, name[2:]), object.Bytes(), 0o600),
		)
	}
	return id
}

func (w *objectWriter) writeTree(files []file) string {
	return hexName(buildTree(files, 0, func(tree []byte) string { return w.write("tree", tree) }))
}
