package toolfiles

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/git"
)

// A file is compared by its text up to these sizes, of one file and of all, and past them by its change time.
const (
	maxText  = 256 << 10
	maxTexts = 4 << 20
)

// textBudget is how many bytes of files may still be read.
type textBudget int64

// A file is the state of a tool file, or of a repository. The zero value is one that does not exist.
type file struct {
	Kind  string
	Mode  fs.FileMode
	Stamp string
	// Text is a file's content or a link's target, if it is Known.
	Text  []byte
	Known bool
	// Late means that it had already changed when it was first read.
	Late bool
}

func readFile(path string, budget *textBudget) (f file, exists bool) {
	info, err := os.Lstat(path)
	if err != nil || info.IsDir() {
		return file{}, false
	}
	f = file{Mode: info.Mode(), Stamp: nolink.Stamp(path), Known: true}
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		target, _ := os.Readlink(path)
		f.Text = []byte(target)
	case info.Mode().IsRegular():
		f.Text, err = nolink.Read(path, min(maxText, int64(*budget)))
		f.Known = err == nil
		*budget -= textBudget(len(f.Text))
	}
	return f, true
}

// readFolder returns the state of a repository, or the zero file if the path is none.
func readFolder(path string) file {
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(path, name))
		return err == nil
	}
	if !isRepository(has) {
		return file{}
	}
	return file{Kind: run.KindRepository, Mode: fs.ModeDir, Known: true}
}

func (f file) exists() bool { return f.Kind != "" }

// inert reports whether the file at path tells its tool nothing.
func (f file) inert(path string) bool {
	return !f.exists() || f.Kind == run.KindGit && f.Known && f.Mode.IsRegular() && git.Inert(path, string(f.Text))
}

func (f file) same(other file) bool {
	switch {
	case f.Mode != other.Mode || f.exists() != other.exists():
		return false
	case f.Known && other.Known:
		return bytes.Equal(f.Text, other.Text)
	}
	return f.Stamp == other.Stamp
}
