package server

import (
	"context"
	"errors"
	"log"
	"os"
	"slices"

	"github.com/belay/belay/internal/base/fspath"

	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

// recover adopts every live run from its trace, and finishes every dead one.
func (s *server) recover() error {
	dirs, err := s.dir.Agents()
	if err != nil {
		return err
	}
	// Without the key no run can be judged. Even so, one that is live must be able to be stopped.
	if err := s.dir.Keyring().Check(); err != nil && !slices.ContainsFunc(dirs, kept) {
		return err
	}
	var found, dead []*tracked
	var executables []string
	for _, dir := range dirs {
		if t := s.recoverAgent(dir); t != nil {
			found = append(found, t)
			if t.facts.Keeper.Alive() || t.facts.Created.PaneID == "" && kept(dir) {
				executables = append(executables, t.facts.Created.Executable)
			} else {
				dead = append(dead, t)
			}
		}
	}
	s.recoverLedger(found)
	if err := s.dir.SetCurrent(s.executable, executables); err != nil {
		log.Print(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range found {
		f, release := t.facts, s.hold()
		s.brief = s.brief && (f.Ended != nil || !f.Created.Background())
		s.tasks.Go(func() {
			if fspath.MayExist(t.dir.Cleared()) && f.Ended != nil && !fspath.MayExist(t.dir.Session()) {
				s.conclude(t, f, release)
			} else {
				s.track(t, release)
			}
		})
	}
	s.tasks.Go(func() {
		defer close(s.recovered)
		for _, t := range dead {
			_, _ = s.until(context.Background(), t, func() bool { return t.settled })
		}
	})
	return nil
}

// kept reports whether an agent's latest run has a keeper.
func kept(a statedir.Agent) bool {
	last, _ := a.Latest()
	if last == "" {
		return false
	}
	lock, err := flock.Try(last.Lock())
	if err == nil {
		_ = lock.Close()
	}
	return errors.Is(err, flock.ErrHeld)
}

// recoverAgent returns an agent's latest run, or removes an agent that never got one.
func (s *server) recoverAgent(dir statedir.Agent) *tracked {
	runs, err := dir.Runs()
	if err != nil {
		log.Print(err)
		return nil
	}
	for i := len(runs) - 1; i >= 0; i-- {
		f, err := runlog.Read(runs[i])
		if f.Events == 0 && err == nil && !fspath.MayExist(runs[i].Session()) && !fspath.MayExist(runs[i].Log()) {
			_ = os.RemoveAll(string(runs[i])) // it was cut off before its first event
			continue
		}
		unread := f.Events == 0 && err != nil // it may hold a stop
		if f.Events == 0 {
			f.Status = run.Status{Name: dir.Name(), Generation: runs[i].Generation(), State: lifecycle.Starting}
			f.Events = 1
		}
		r, recipeErr := runlog.LoadRecipe(runs[i])
		if err = errors.Join(err, recipeErr); err != nil {
			log.Print(err)
		}
		a := &agent{dir: dir, news: &s.news}
		a.run = newTracked(a, runs[i], r, f)
		a.run.held = unread || fspath.MayExist(runs[i].Held())
		s.mu.Lock()
		defer s.mu.Unlock()
		s.agents[dir.Name()] = a
		for _, earlier := range runs[:i] {
			s.retryEnd(a, earlier)
		}
		return a.run
	}
	if err := dir.Remove(); err != nil {
		log.Print(err)
	}
	return nil
}
