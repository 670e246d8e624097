package export

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/evidence"
)

// The most that is unpacked from a zip.
const (
	maxZipEntries = 100_000
	maxZipBytes   = 2 << 30
)

// within calls use with the real path of a folder. A zip is unpacked into a temporary folder for the length of the
// call, and beside then lists the files around its evidence.
func within(given string, use func(dir string, beside []string) error) error {
	path, err := filepath.EvalSymlinks(given)
	if err != nil {
		return err
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return use(path, nil)
	}
	temp, err := os.MkdirTemp("", "belay-verify-")
	if err != nil {
		return fmt.Errorf("cannot unpack %s: %w", path, err)
	}
	defer os.RemoveAll(temp)
	top, err := filepath.EvalSymlinks(temp)
	if err != nil {
		return err
	}
	if err := unpack(path, top); err != nil {
		return fmt.Errorf("cannot verify %s: %w", path, err)
	}
	dir, beside := findEvidence(top)
	if dir == "" {
		return fmt.Errorf("cannot verify %s: it does not hold exactly one export or folder of a run", path)
	}
	err = use(dir, beside)
	if fault, ok := errors.AsType[*evidence.Fault](err); ok {
		fault.Path = strings.Replace(fault.Path, top, path, 1)
	}
	return err
}

// findEvidence goes down through the folders that a zip has around its content. It also returns the files it passes.
func findEvidence(top string) (dir string, beside []string) {
	for dir = top; !Holds(dir); {
		entries, _ := os.ReadDir(dir)
		var folders []string
		for _, e := range entries {
			path := filepath.Join(dir, e.Name())
			if e.IsDir() && e.Name() != macFolder {
				folders = append(folders, path)
			} else {
				beside = append(beside, strings.TrimPrefix(path, top+"/"))
			}
		}
		if len(folders) != 1 {
			return "", nil
		}
		dir = folders[0]
	}
	return dir, beside
}

func unpack(path, into string) error {
	archive, err := zip.OpenReader(path)
	if errors.Is(err, zip.ErrFormat) {
		return hint.With(errors.New("it is neither a folder nor a whole zip file"), nameAnExport)
	}
	if err != nil {
		return err
	}
	defer archive.Close()
	if !withinLimits(archive.File) {
		err := fmt.Errorf("it holds over %d entries or %d GiB", maxZipEntries, maxZipBytes>>30)
		return hint.With(err, "unpack it yourself, and verify the folder")
	}
	for _, f := range archive.File {
		if err := unpackEntry(f, into); err != nil {
			return fmt.Errorf("its entry %.200q: %w", f.Name, err)
		}
	}
	return nil
}

// withinLimits goes by the sizes that the zip states. Reading an entry fails if it is any longer.
func withinLimits(files []*zip.File) bool {
	room := uint64(maxZipBytes)
	for _, f := range files {
		if f.UncompressedSize64 > room {
			return false
		}
		room -= f.UncompressedSize64
	}
	return len(files) <= maxZipEntries
}

// unpackEntry makes only folders and regular files, so no later entry can be led outside.
func unpackEntry(f *zip.File, into string) error {
	const madeOnUnix, encrypted = 3, 0x1
	name := f.Name
	if f.CreatorVersion>>8 != madeOnUnix {
		name = strings.ReplaceAll(name, `\`, "/") // as Windows PowerShell writes it
	}
	path := filepath.Join(into, name)
	switch {
	case !filepath.IsLocal(name):
		return errors.New("it would lie outside the folder")
	case f.Mode().IsDir() || strings.HasSuffix(name, "/"):
		return os.MkdirAll(path, 0o700)
	case !f.Mode().IsRegular():
		return errors.New("it is not a regular file")
	case f.Flags&encrypted != 0:
		return errors.New("it needs a password")
	}
	content, err := f.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return errors.New("the zip holds it twice") // Another program might unpack the other one.
	}
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
