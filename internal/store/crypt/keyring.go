package crypt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/hint"
)

// A Keyring is the path of a state directory's Settings. With no file there, nothing is encrypted.
type Keyring string

// Settings say where the keys are, for processes that do not have the operator's environment.
type Settings struct {
	Version int `json:"version"`
	// Current is the key for new records. If it is zero, they are not encrypted.
	Current Ref `json:"current,omitzero"`
	// Retiring are the keys that older records may still be encrypted with.
	Retiring []Ref `json:"retiring,omitempty"`
}

// All lists the keys, the current one first.
func (s Settings) All() []Ref {
	return slices.DeleteFunc(append([]Ref{s.Current}, s.Retiring...), func(r Ref) bool { return r.ID == "" })
}

// Has reports whether the settings name a key, wherever its file is now.
func (s Settings) Has(k *Key) bool {
	return slices.ContainsFunc(s.All(), func(r Ref) bool { return r.ID == k.ID })
}

// Settings reads the keyring's file.
func (k Keyring) Settings() (s Settings, err error) {
	err = atomicfile.ReadJSON(string(k), &s)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Settings{Version: version}, nil
	case err == nil && s.Version != version:
		err = fmt.Errorf("%s has version %d, and this belay reads %d", k, s.Version, version)
	}
	return s, err
}

// Given returns the key that the environment names, or nil. If s has keys, it refuses any other.
func Given(s Settings) (*Key, error) {
	path := os.Getenv(Variable)
	if path == "" {
		return nil, nil
	}
	key, err := Load(path)
	if all := s.All(); err == nil && len(all) > 0 && !s.Has(key) {
		const wrongKey = "%s is the wrong key: this state directory is encrypted with the one that was at %s"
		return nil, hint.With(fmt.Errorf(wrongKey, path, all[0].File),
			"name that one in %s; belay store rekey changes it", Variable)
	}
	return key, err
}

// Load reads the key from its file.
func (r Ref) Load() (*Key, error) {
	key, err := Load(r.File)
	if err == nil && key.ID != r.ID {
		err = fmt.Errorf("%s is the wrong key: the file has been replaced since records were encrypted with it", r.File)
	}
	if err != nil {
		return nil, hint.With(err, "put the key back, or name its new place in %s", Variable)
	}
	known.Store(r.ID, key)
	return key, nil
}

// known caches the keys that this process has read, by ID, so that a run can be ended after its key's file has
// gone.
var known sync.Map

func (r Ref) key(given *Key) (*Key, error) {
	if given != nil && given.ID == r.ID {
		return given, nil
	} else if key, ok := known.Load(r.ID); ok {
		return key.(*Key), nil
	}
	return r.Load()
}

// Key returns the key of new records, which is nil if they are plain.
func (k Keyring) Key() (*Key, error) {
	s, err := k.Settings()
	if err != nil || s.Current.ID == "" {
		return nil, err
	}
	return s.Current.key(nil)
}

// Check returns an error unless every key can be loaded.
func (k Keyring) Check() error {
	_, err := k.keys()
	return err
}

func (k Keyring) keys() (keys []*Key, err error) {
	s, err := k.Settings()
	if err != nil {
		return nil, err
	}
	given, err := Given(s)
	if err != nil {
		return nil, err
	} else if given != nil && len(s.All()) == 0 {
		return []*Key{given}, nil // a run's folder that was taken out of its state directory
	}
	for _, r := range s.All() {
		key, err := r.key(given)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}
