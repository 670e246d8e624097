package keeper

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/policies"
)

const (
	// configInterval is how often the keeper looks at the two configs. The kernel's watchers are too scarce to give
	// each keeper one.
	configInterval = time.Second
	// maxNotes bounds the records of one kind that an agent can cause.
	maxNotes = 32
)

// bookkeeping are keys that LFS sets by itself, and would set again for the operator.
var bookkeeping = []string{"lfs.repositoryformatversion", "lfs.*.access", "lfs.*.locksverify"}

// copyGitConfig gives the agent its own copy of its repository's config, and keeps the two in step until serving ends.
func (k *keeper) copyGitConfig(serving context.Context) error {
	if k.box.Report.Level != policies.Full || k.recipe.View.Git.Config == "" {
		return nil
	}
	config, err := git.OpenConfigCopy(k.recipe.View, fspath.Real(k.dir.Agent().Home()))
	if err != nil {
		return hint.With(err, "belay rm %s gives the agent a new home", k.recipe.Name)
	}
	s := configSync{config: config, path: k.recipe.View.Git.Config, record: k.journal.RecordOrLog}
	k.services.Go(func() {
		defer config.Close()
		s.run(serving)
	})
	return nil
}

// configSync records what becomes of the agent's changes to git's config.
type configSync struct {
	config *git.ConfigCopy
	path   string
	record func(run.Event)
	// noted are the keys that are on record as private.
	noted []string
	notes int
}

func (s *configSync) run(serving context.Context) {
	tick := time.NewTicker(configInterval)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			_ = s.sync() // git may hold a lock just now
		case <-serving.Done():
			if err := s.sync(); err != nil {
				s.leave("the agent's last changes to git's config", "they could not be saved: "+err.Error())
			}
			return
		}
	}
}

func (s *configSync) sync() error {
	outcome, err := s.config.Sync()
	if len(outcome.Saved) > 0 {
		keys := outcome.Saved[:min(len(outcome.Saved), maxNotes)]
		s.record(run.GitConfigSaved{Path: s.path, Keys: keys, SHA256: outcome.SHA256})
	}
	fresh := slices.DeleteFunc(outcome.Private, func(key string) bool {
		return slices.Contains(s.noted, key) || slices.Contains(bookkeeping, key)
	})
	if len(fresh) > 0 && s.notes < maxNotes {
		s.notes++
		s.noted = append(s.noted, fresh...)
		s.leave("saving "+scrub.Line(strings.Join(fresh, ", "), 300),
			"the agent changed this only in its own copy of git's config, so your git does not have it")
	}
	return err
}

func (s *configSync) leave(subject, reason string) {
	s.record(run.LeftOut{
		Kind: spec.LeftOutGit, Subject: subject, Reason: reason, Public: true,
		Fix: "if you want it, repeat the git command in your own shell",
	})
}
