package export

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/daemon/report"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

// Read checks an export, as a folder or a zip, and returns its runs for a report. An export that fails the check
// is no error: it has a Fault, and no runs.
func Read(path string, trust receipt.Trust) (report.Source, error) {
	s := report.Source{Path: path, Agents: []string{}}
	if !fspath.MayExist(path) {
		return s, hint.With(fmt.Errorf("cannot report on %s: there is no such file or folder", path), nameAnExport)
	}
	err := within(path, func(dir string, _ []string) error {
		if !isExport(dir) {
			err := fmt.Errorf("cannot report on %s: it is not an export", path)
			return hint.With(err, nameAnExport)
		}
		return read(&s, dir, trust)
	})
	if fault, ok := errors.AsType[*evidence.Fault](err); ok {
		return report.Source{Path: path, Agents: s.Agents, Fault: fault}, nil
	}
	return s, err
}

func read(s *report.Source, dir string, trust receipt.Trust) error {
	var v Verified
	m, err := v.folder(dir, trust)
	for _, l := range m.Runs {
		s.Agents = append(s.Agents, l.Agent)
	}
	s.Agents = slices.Compact(s.Agents)
	if err != nil {
		return err
	}
	s.Time, s.Key, s.Failures = m.Time, m.PublicKey, m.Failures
	for _, l := range m.Runs {
		e, err := m.gather(dir, l)
		if err != nil {
			return err
		}
		s.Runs = append(s.Runs, e)
	}
	return nil
}

// gather returns the evidence of an exported run, as it was when the export was made.
func (m manifest) gather(top string, l listed) (evidence.Evidence, error) {
	dir := statedir.Run(filepath.Join(top, l.path()))
	var current *run.Status
	if l.Live {
		facts, _ := runlog.Read(dir) // Gather reports any damage
		current = &facts.Status
	}
	e, err := receipt.Gather(dir, current)
	if err != nil {
		return e, fmt.Errorf("cannot read %s: %w", dir, err)
	}
	if e.Fault != nil {
		return e, e.Fault
	}
	e.At, e.Landings = m.Time, l.Landings
	e.Work, err = m.work(top, l)
	return e, err
}

// work reads a run's work from the export alone, so that a page tells nothing that the export withholds.
func (m manifest) work(top string, l listed) (*evidence.Work, error) {
	w, err := report.ReadWork(statedir.Run(filepath.Join(top, l.path())))
	if err != nil || w.Changes != nil && w.Changes.Total.Files == 0 {
		return w, err
	}
	patch, err := nolink.OpenRegular(filepath.Join(top, l.path(), patchFile))
	if err != nil {
		w.DiffError = "the export does not have them"
		return w, nil //nolint:nilerr // an export need not have a patch
	}
	defer patch.Close()
	report.AddDiff(w, patch)
	return w, nil
}
