package rekey

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/store/crypt"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

// change edits the settings, and writes them if that made a difference.
func change(dir statedir.Dir, edit func(*crypt.Settings) error) error {
	if err := dir.Make(); err != nil {
		return err
	}
	path := string(dir.Keyring())
	return flock.With(path+".lock", func() error {
		s, err := dir.Keyring().Settings()
		if err != nil {
			return err
		}
		before, _ := json.Marshal(s)
		if err := edit(&s); err != nil {
			return err
		}
		if after, _ := json.Marshal(s); len(s.All()) > 0 && !slices.Equal(before, after) {
			return atomicfile.WriteDurably(path, after)
		} else if len(s.All()) == 0 {
			if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		return nil
	})
}

// Adopt encrypts a state directory's new records from now on, if the environment names a key.
func Adopt(dir statedir.Dir) error { return adopt(dir, true) }

// Locate records the new place of a key that has moved. It never turns encryption on.
func Locate(dir statedir.Dir) error { return adopt(dir, false) }

func adopt(dir statedir.Dir, start bool) error {
	if os.Getenv(crypt.Variable) == "" {
		return nil
	}
	return change(dir, func(s *crypt.Settings) error {
		key, err := crypt.Given(*s)
		switch {
		case err != nil:
			return err
		case start && s.Current.ID == "":
			return use(dir, s, key)
		case s.Has(key) && !slices.Contains(s.All(), key.Ref):
			if s.Current.ID == key.ID {
				s.Current = key.Ref
			} else {
				s.Retiring = append(without(s.Retiring, key.ID), key.Ref)
			}
			return checkPlace(dir, key.File)
		}
		return nil
	})
}

// use makes a key, or none, the current one, and keeps the others for reading.
func use(dir statedir.Dir, s *crypt.Settings, key *crypt.Key) error {
	if key == nil {
		s.Current, s.Retiring = crypt.Ref{}, s.All()
		return nil
	}
	s.Current, s.Retiring = key.Ref, without(s.All(), key.ID)
	return checkPlace(dir, key.File)
}

func without(refs []crypt.Ref, id string) []crypt.Ref {
	return slices.DeleteFunc(refs, func(r crypt.Ref) bool { return r.ID == id })
}

// checkPlace returns an error if a copy of the state directory would hold the key file, or if an agent can read
// it, now or after a restart.
func checkPlace(dir statedir.Dir, file string) error {
	const advice = "keep it outside the state directory and every agent's paths, such as in ~/.config/belay"
	if strings.HasPrefix(file, fspath.Real(string(dir))+"/") {
		return hint.With(fmt.Errorf("cannot use the encryption key %s: it is inside the state directory", file), advice)
	}
	agents, err := dir.Agents()
	for _, a := range agents {
		if last, _ := a.Latest(); last != "" {
			if r, err := runlog.LoadRecipe(last); err == nil && r.View.Exposes(file) {
				return hint.With(fmt.Errorf("cannot use the encryption key %s: the agent %s can read it", file, a.Name()), advice)
			}
		}
	}
	return err
}
