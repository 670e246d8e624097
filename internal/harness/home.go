package harness

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/pelletier/go-toml/v2"
)

// maxConfig bounds what is read of a file that the agent controls.
const maxConfig = 16 << 20

// home is an agent's private home. The agent may have left anything in it, so
// no link is followed, and what is in the way of a file is replaced.
type home struct{ root *os.Root }

// object is a harness's own configuration, which only passes through.
type object = map[string]any

func (h home) put(f File, data []byte) error {
	path := filepath.Clean(f.Path)
	if err := h.makeDir(filepath.Dir(path)); err != nil {
		return err
	}
	if f.Merge {
		var err error
		if data, err = h.merged(path, data); err != nil {
			return err
		}
	}
	return h.replace(path, data)
}

func (h home) makeDir(dir string) error {
	if dir != "." {
		if err := h.makeDir(filepath.Dir(dir)); err != nil {
			return err
		}
	}
	info, err := h.root.Lstat(dir)
	switch {
	case err == nil && info.IsDir():
		return h.root.Chmod(dir, info.Mode().Perm()|0o700)
	case err == nil:
		err = h.root.Remove(dir)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return h.root.Mkdir(dir, 0o700)
}

// replace writes a file by renaming, so that a full disk leaves the old one.
func (h home) replace(path string, data []byte) error {
	temp := path + ".belay-new"
	if err := h.root.RemoveAll(temp); err != nil {
		return err
	}
	f, err := h.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	if info, err := h.root.Lstat(path); err == nil && info.IsDir() {
		if err := h.root.RemoveAll(path); err != nil {
			return err
		}
	}
	return h.root.Rename(temp, path)
}

// read returns the start of a regular file, and nothing for anything else.
func (h home) read(path string) []byte {
	if info, err := h.root.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	f, err := h.root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, maxConfig))
	return data
}

// merged returns the file with a patch applied. A file that does not parse is
// kept as PATH.broken, and counts as empty.
func (h home) merged(path string, patch []byte) ([]byte, error) {
	var changes, config object
	if err := unmarshalJSON(patch, &changes); err != nil {
		return nil, err
	}
	unmarshal, marshal := unmarshalJSON, func(v any) ([]byte, error) { return json.MarshalIndent(v, "", "  ") }
	if filepath.Ext(path) == ".toml" {
		unmarshal, marshal = toml.Unmarshal, toml.Marshal
	}
	if old := h.read(path); len(old) > 0 && unmarshal(old, &config) != nil {
		config = nil
		if err := h.replace(path+".broken", old); err != nil {
			return nil, err
		}
	}
	return marshal(merge(config, changes))
}

// unmarshalJSON keeps numbers as they are written.
func unmarshalJSON(data []byte, v any) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	return dec.Decode(v)
}

// merge applies a JSON merge patch: objects merge, null deletes, all else replaces.
func merge(target, patch object) object {
	if target == nil {
		target = object{}
	}
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(target, key)
		case object:
			old, _ := target[key].(object)
			target[key] = merge(old, value)
		default:
			target[key] = value
		}
	}
	return target
}
