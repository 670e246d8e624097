package tool

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
)

// Load returns a state directory's tools, in order of their names.
func Load(dir statedir.Dir) ([]spec.Tool, error) {
	all := []spec.Tool{}
	if err := atomicfile.ReadJSON(dir.Tools(), &all); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the tools: %w", err)
	}
	return all, nil
}

// Remove forgets a tool, and leaves its recipe alone.
func Remove(dir statedir.Dir, name string) error {
	return change(dir, name, func(all []spec.Tool, i int, found bool) ([]spec.Tool, error) {
		if !found {
			return nil, hint.With(fmt.Errorf("there is no tool named %.60q", name), "belay tool list shows them")
		}
		return slices.Delete(all, i, i+1), nil
	})
}

// save stores a tool, replacing any tool of the same name.
func save(t spec.Tool, dir statedir.Dir) (replaced bool, err error) {
	err = change(dir, t.Name, func(all []spec.Tool, i int, found bool) ([]spec.Tool, error) {
		replaced = found
		if !found {
			return slices.Insert(all, i, t), nil
		}
		all[i] = t
		return all, nil
	})
	return replaced, err
}

// change edits the list of tools under its lock. edit gets the index where name is, or would be inserted.
func change(dir statedir.Dir, name string, edit func(all []spec.Tool, i int, found bool) ([]spec.Tool, error)) error {
	if err := dir.Make(); err != nil {
		return err
	}
	return flock.With(dir.Tools()+".lock", func() error {
		all, err := Load(dir)
		if err != nil {
			return err
		}
		byName := func(t spec.Tool, name string) int { return strings.Compare(t.Name, name) }
		i, found := slices.BinarySearchFunc(all, name, byName)
		all, err = edit(all, i, found)
		if err != nil {
			return err
		}
		return atomicfile.WriteJSON(dir.Tools(), all)
	})
}
