package transfer

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
)

// Archive writes a gzipped tar of the regular files in a folder. It leaves out each file or folder whose path from
// there keep refuses, and follows no link out of the folder.
func Archive(w io.Writer, dir string, limit int64, keep func(name string) bool) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // only a bad level fails
	out := tar.NewWriter(zipped)
	room := limit
	err = fs.WalkDir(root.FS(), ".", func(name string, e fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case e.IsDir() && !keep(name):
			return fs.SkipDir
		case !e.Type().IsRegular() || !keep(name):
			return nil
		}
		size, err := addFile(out, root, name)
		if room -= size; room < 0 {
			return tooLarge(limit)
		}
		return err
	})
	return errors.Join(err, out.Close(), zipped.Close())
}

func tooLarge(limit int64) error {
	return fmt.Errorf("the files take over %s", humanize.IBytes(uint64(limit)))
}

func addFile(out *tar.Writer, root *os.Root, name string) (size int64, err error) {
	f, err := root.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	header := &tar.Header{Name: name, Size: info.Size(), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	if err := out.WriteHeader(header); err != nil {
		return 0, err
	}
	return io.CopyN(out, f, info.Size())
}

// Extract writes the files of an Archive into a folder, which must exist. It makes only folders and regular files,
// which only their owner can use, and none outside the folder.
func Extract(r io.Reader, dir string, limit int64) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	zipped, err := gzip.NewReader(r)
	if err != nil {
		return err
	}
	in := tar.NewReader(zipped)
	for room := limit; ; {
		header, err := in.Next()
		switch {
		case errors.Is(err, io.EOF):
			_, err = io.Copy(io.Discard, r)
			return err
		case err != nil:
			return err
		case header.Typeflag != tar.TypeReg:
			return fmt.Errorf("%.200q is not a regular file", header.Name)
		}
		if room -= header.Size + 512; room < 0 {
			return tooLarge(limit)
		}
		if err := extractFile(root, header, in); err != nil {
			return err
		}
	}
}

func extractFile(root *os.Root, header *tar.Header, content io.Reader) error {
	if err := root.MkdirAll(filepath.Dir(header.Name), 0o700); err != nil {
		return err
	}
	f, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600|fs.FileMode(header.Mode&0o100))
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close(), root.Chtimes(header.Name, header.ModTime, header.ModTime))
}
