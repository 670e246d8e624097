package local

import (
	"context"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/daemon/landing"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/sandbox/snapshot"
	"github.com/belay/belay/internal/sandbox/work"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

// spansRuns returns the clone whose change the snapshots of its latest run do not cover, or nil. They miss the
// turns of earlier runs, and an undo after the run's end. After a hand-back, they also have what the agent has merged
// from the operator's branch.
func spansRuns(latest statedir.Run) *spec.Clone {
	recipe, err := runlog.LoadOwnRecipe(latest)
	if err != nil || recipe.Clone == nil {
		return nil
	}
	spans := false
	_ = runlog.Events(latest, func(event run.Event) { // the snapshots serve for a damaged trace
		switch e := event.(type) {
		case *run.Created:
			spans = e.TurnsBefore > 0
		case *run.Sending:
			spans = spans || strings.HasPrefix(e.ID, landing.HandBackID)
		case *run.Undoing:
			spans = true
		}
	})
	if !spans {
		return nil
	}
	return recipe.Clone
}

// whatWouldLand returns the diff of a clone's files, unless the work that came back from there has another tree. An
// agent's commits need not match its files, and it is the commits that land.
func (s *Service) whatWouldLand(
	ctx context.Context, latest statedir.Run, st run.Status, q api.DiffOptions, files run.Diff,
) run.Diff {
	inTurn := st.Turn.UnderWay() && st.EndReason == ""
	if !st.Work.Brought() || st.Work.Tree == files.Head || inTurn {
		return files
	}
	recipe, err := runlog.LoadOwnRecipe(latest)
	if err != nil || recipe.Clone == nil {
		return files
	}
	d, err := s.diffOfClone(ctx, *recipe.Clone, st, q)
	if err != nil {
		files.Notes = append(files.Notes, mayNotMatch+scrub.Line(err.Error(), 300))
		return files
	}
	return d
}

// changesOfWork is whatWouldLand for the result of one turn. It starts from the work of the run's turn before, or else
// from the start of the agent's change.
func (s *Service) changesOfWork(
	ctx context.Context, dir statedir.Run, result run.TurnResult, all []run.TurnResult,
) *run.Changes {
	files := *result.Changes
	recipe, err := runlog.LoadOwnRecipe(dir)
	if err != nil || recipe.Clone == nil {
		return &files
	}
	unsure := func(err error) *run.Changes {
		files.Notes = append(files.Notes, mayNotMatch+scrub.Line(err.Error(), 300))
		return &files
	}
	repo, err := work.OpenRepository(s.dir, *recipe.Clone)
	if err != nil {
		return unsure(err)
	}
	defer repo.Close()
	var from string
	for _, earlier := range all {
		if earlier.Turn < result.Turn && earlier.Work.Brought() {
			from = earlier.Work.Commit
		}
	}
	if from == "" {
		from = work.OwnBase(ctx, repo, *recipe.Clone, *result.Work)
		if result.Turn > 1 {
			files.Notes = append(files.Notes, "its commits do not match its files, so this is the change of all its turns")
		}
	}
	d, err := snapshot.DiffCommits(ctx, repo, from, result.Work.Commit, api.DiffOptions{NoPatch: true},
		scrub.NewBlanker(nil))
	if err != nil {
		return unsure(err)
	}
	files.Base, files.Head, files.Files, files.Total = d.Base, d.Head, d.Files, d.Total
	files.Notes = append(files.Notes, d.Notes...)
	return &files
}

const mayNotMatch = "these are the clone's files, which its commits may not match: "

// diffOfClone returns all that an agent has changed in its clone, as that has been brought back.
func (s *Service) diffOfClone(ctx context.Context, c spec.Clone, st run.Status, q api.DiffOptions) (run.Diff, error) {
	agent := s.realDir().Agent(st.Name)
	w, err := work.Latest(agent)
	if err != nil {
		return run.Diff{}, err
	}
	if w.Commit == "" {
		return run.Diff{}, fmt.Errorf("its work is %s", w)
	}
	repo, err := work.OpenRepository(s.dir, c)
	if err != nil {
		return run.Diff{}, err
	}
	defer repo.Close()
	secrets, _ := runlog.LoadSecrets(agent)
	base := work.OwnBase(ctx, repo, c, w)
	d, err := snapshot.DiffCommits(ctx, repo, base, w.Commit, q, scrub.NewBlanker(secrets.Blanks()))
	d.Root, d.Branch = c.Path, w.Branch
	d.Notes = append(d.Notes, submoduleNotes(ctx, repo, d.BaseCommit, w.Commit)...)
	if w.Error != "" {
		d.Notes = append(d.Notes, "its latest work is missing, since that was "+w.String())
	}
	if st.Turn.UnderWay() && st.EndReason == "" {
		d.Notes = append(d.Notes, fmt.Sprintf("turn %d is under way and left out: see --turn %[1]d", st.Turn.Number))
	}
	return d, err
}

// submoduleNotes says how to read the work in each submodule, of which a diff of commits shows only the new commit.
func submoduleNotes(ctx context.Context, repo *git.Repo, from, to string) (notes []string) {
	for _, sub := range repo.OpenSubmodules(ctx, from) {
		if now := repo.Gitlink(ctx, to, sub.Path); now != "" && now != sub.Commit {
			notes = append(notes, fmt.Sprintf("for the change in the submodule %.200q, run git diff %.12s %.12s there",
				sub.Path, sub.Commit, now))
		}
		sub.Close()
	}
	return notes
}
