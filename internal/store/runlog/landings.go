package runlog

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/statedir"
)

// Landings returns each landing of an agent's work, oldest first.
func Landings(a statedir.Agent) (all []run.Landed, err error) {
	err = atomicfile.ReadJSON(a.Landings(), &all)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return all, err
}

// AddLanding records a landing, once. It does nothing for an agent that has been removed.
func AddLanding(a statedir.Agent, landed run.Landed) error {
	all, err := Landings(a)
	if err != nil || slices.ContainsFunc(all, func(l run.Landed) bool { return l.Commit == landed.Commit }) {
		return err
	}
	err = atomicfile.WriteJSON(a.Landings(), append(all, landed))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
