// Package atomicfile replaces private files so that a kill at any moment
// leaves either the old content or the new.
package atomicfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Write replaces the file with data, at mode 0600. It does not wait for the disk.
func Write(path string, data []byte) error { return write(path, writeBytes(data), false, os.Rename) }

// WriteWith is Write for what fill writes. If that fails, nothing changes.
func WriteWith(path string, fill func(*os.File) error) error {
	return write(path, fill, false, os.Rename)
}

// WriteDurably is Write for content that must outlast a power cut.
func WriteDurably(path string, data []byte) error { return Replace(path, writeBytes(data)) }

// Replace is WriteDurably for what fill writes. If that fails, nothing changes.
func Replace(path string, fill func(*os.File) error) error { return write(path, fill, true, os.Rename) }

// Create is WriteDurably, but fails with fs.ErrExist rather than replace a file.
func Create(path string, data []byte) error {
	err := write(path, writeBytes(data), true, func(temporary, path string) error {
		defer os.Remove(temporary)
		return os.Link(temporary, path)
	})
	if errors.Is(err, fs.ErrExist) {
		return fs.ErrExist
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return cause.Err // without the temporary name
	}
	return err
}

// Sweep removes what killed writers of a file have left. No writer may be running.
func Sweep(path string) error {
	entries, err := os.ReadDir(filepath.Dir(path))
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), temporaryPrefix(path)) {
			err = errors.Join(err, os.Remove(filepath.Join(filepath.Dir(path), e.Name())))
		}
	}
	return err
}

func temporaryPrefix(path string) string { return "." + filepath.Base(path) + "." }

func writeBytes(data []byte) func(*os.File) error {
	return func(f *os.File) error {
		_, err := f.Write(data)
		return err
	}
}

func write(path string, fill func(*os.File) error, sync bool, move func(from, to string) error) error {
	f, err := os.CreateTemp(filepath.Dir(path), temporaryPrefix(path)+"*")
	if err != nil {
		return err
	}
	err = fill(f)
	if err == nil && sync {
		err = f.Sync()
	}
	err = errors.Join(err, f.Close())
	if err == nil {
		err = move(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	if err != nil || !sync {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// WriteJSON is Write for a value, indented by two spaces and ended by a newline.
func WriteJSON(path string, v any) error {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	return Write(path, append(data, '\n'))
}

// ReadJSON reads what WriteJSON wrote.
func ReadJSON(path string, v any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, v); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
