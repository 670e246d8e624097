package harness

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"reflect"

	"github.com/pelletier/go-toml/v2"
)

// patchDir holds, under each patched file's own path, what the last launch did to that file.
const patchDir = ".belay/patched"

// object is a harness's own configuration, which only passes through.
type object = map[string]any

// patchRecord lets the next launch take a patch back. Without it, a setting made for
// one launch's key, directory or arguments would hold for every later launch.
type patchRecord struct {
	// Set has the values that the patch wrote, and Replaced those that stood in their places.
	Set      object `json:"set" toml:"set"`
	Replaced object `json:"replaced" toml:"replaced"`
}

// patch takes back the last launch's patch to a JSON or TOML file, and applies a new one on top of the
// user's settings.
func (h home) patch(path string, patch []byte, user object) error {
	var changes object
	if err := unmarshalJSON(patch, &changes); err != nil {
		return err
	}
	changes = combine(user, changes)
	config, err := h.readConfig(path)
	if err != nil {
		return err
	}
	recordPath := filepath.Join(patchDir, path)
	if err := h.makeDir(filepath.Dir(recordPath)); err != nil {
		return err
	}
	var last patchRecord
	data, err := h.read(recordPath)
	if err == nil {
		err = unmarshalConfig(path, data, &last)
	}
	if err == nil {
		unmerge(config, last.Set, last.Replaced)
	}
	record := patchRecord{Set: merge(nil, changes), Replaced: replacedBy(config, changes)}
	if err := h.writeConfig(recordPath, record); err != nil {
		return err
	}
	return h.writeConfig(path, merge(config, changes))
}

// readConfig returns an empty configuration for a file that it cannot parse. If that is a regular file, it is
// kept as PATH.broken.
func (h home) readConfig(path string) (object, error) {
	info, err := h.root.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() == 0:
		return nil, nil
	}
	var config object
	data, err := h.read(path)
	if err == nil {
		err = unmarshalConfig(path, data, &config)
	}
	if err == nil {
		return config, nil
	}
	if err := h.root.RemoveAll(path + ".broken"); err != nil {
		return nil, err
	}
	return nil, h.root.Rename(path, path+".broken")
}

func (h home) writeConfig(path string, config any) error {
	var text bytes.Buffer
	var err error
	if isTOML(path) {
		err = toml.NewEncoder(&text).SetMarshalJSONNumbers(true).Encode(config)
	} else {
		encoder := json.NewEncoder(&text)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(config)
	}
	if err != nil {
		return err
	}
	return h.replace(path, text.Bytes())
}

func isTOML(path string) bool { return filepath.Ext(path) == ".toml" }

func unmarshalConfig(path string, data []byte, v any) error {
	if isTOML(path) {
		return toml.Unmarshal(data, v)
	}
	return unmarshalJSON(data, v)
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

// combine returns one patch that does what first and then second do.
func combine(first, second object) object {
	both := object{}
	maps.Copy(both, first)
	for key, value := range second {
		if table, isTable := value.(object); isTable {
			earlier, _ := both[key].(object)
			value = combine(earlier, table)
		}
		both[key] = value
	}
	return both
}

// replacedBy returns the values in config that a patch would overwrite.
func replacedBy(config, patch object) object {
	replaced := object{}
	for key, value := range patch {
		oldTable, wasTable := config[key].(object)
		newTable, isTable := value.(object)
		switch {
		case wasTable && isTable:
			replaced[key] = replacedBy(oldTable, newTable)
		case config[key] != nil && value != nil && !isTable:
			replaced[key] = config[key]
		}
	}
	return replaced
}

// unmerge puts back what a patch replaced, and removes what it added. A value that has changed since was set by
// the harness, and stays.
func unmerge(config, set, replaced object) {
	for key, value := range set {
		table, isTable := config[key].(object)
		setTable, wasTable := value.(object)
		switch {
		case isTable && wasTable:
			replacedTable, existed := replaced[key].(object)
			unmerge(table, setTable, replacedTable)
			if len(table) == 0 && !existed {
				delete(config, key)
			}
		case config[key] == nil || !reflect.DeepEqual(config[key], value):
			continue
		case replaced[key] != nil:
			config[key] = replaced[key]
		default:
			delete(config, key)
		}
	}
}
