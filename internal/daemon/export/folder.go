package export

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/daemon/receipt"
)

// What an export owns in its folder. It touches nothing else there but its result files.
const (
	manifestFile = "manifest.json"
	junitFile    = "junit.xml"
	reportFile   = "report.html"
	runsDir      = "runs"
)

var owned = []string{runsDir, junitFile, reportFile, manifestFile}

// A Folder is where an export goes.
type Folder struct {
	// path is a real path.
	path string
	// foreign are the names of result files that the user's own files had before the export, as after
	// `> DIR/answer.md`. Those are left alone.
	foreign []string
}

func (f Folder) String() string { return f.path }

// Prepare takes a real path. It makes the folder, or empties one of an earlier export, so that no old
// result can pass for a new one. Call it before any agent starts: one that can
// write there could put a link in the folder's place.
func Prepare(path string) (Folder, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return Folder{}, err
	}
	f := Folder{path: path}
	var earlier manifest
	_ = receipt.Open(filepath.Join(path, manifestFile), &earlier)
	if earlier.Kind != manifestKind {
		for _, name := range owned {
			if _, err := os.Lstat(filepath.Join(path, name)); err == nil {
				err := fmt.Errorf("cannot export to %s: it has a %s that is not of an earlier export", path, name)
				return Folder{}, hint.With(err, "name a new or empty directory")
			}
		}
	}
	for _, name := range resultFiles {
		if _, exported := earlier.Files[name]; !exported && has(filepath.Join(path, name)) {
			f.foreign = append(f.foreign, name)
		}
	}
	root, err := f.open()
	if err != nil {
		return Folder{}, fmt.Errorf("cannot export to %s: %w", path, err)
	}
	return f, root.Close()
}

// open opens the folder, and deletes what an export owns in it. It makes the folder again if an agent has removed it.
func (f Folder) open() (*os.Root, error) {
	path := f.path
	if fspath.Real(path) != path {
		return nil, nolink.ErrLink
	}
	if err := os.MkdirAll(path, 0o777); err != nil {
		return nil, err
	}
	dir, err := nolink.OpenDir(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	meant, _ := dir.Stat()
	if opened, _ := root.Stat("."); !os.SameFile(meant, opened) {
		return nil, errors.Join(nolink.ErrLink, root.Close())
	}
	for _, name := range slices.Concat(owned, resultFiles) {
		if !slices.Contains(f.foreign, name) {
			err = errors.Join(err, root.RemoveAll(name))
		}
	}
	// This finds a folder that cannot be written now, and not after the run.
	err = errors.Join(err, root.Mkdir(runsDir, 0o777), root.Remove(runsDir))
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return root, nil
}

// writer adds files to a folder, and lists them.
type writer struct {
	root  *os.Root
	files map[string]nolink.Digest
}

// add makes a file of what fill writes. A source that does not exist makes none.
func (w *writer) add(name string, fill func(io.Writer) (nolink.Digest, error)) error {
	if err := w.root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	f, err := w.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	digest, err := fill(f)
	err = errors.Join(err, f.Close())
	if errors.Is(err, fs.ErrNotExist) {
		return w.root.Remove(name)
	}
	w.files[name] = digest
	return err
}

func (w *writer) text(name string, text []byte) error {
	return w.add(name, func(f io.Writer) (nolink.Digest, error) {
		_, err := f.Write(text)
		return nolink.Digest{SHA256: fmt.Sprintf("%x", sha256.Sum256(text)), Size: int64(len(text))}, err
	})
}
