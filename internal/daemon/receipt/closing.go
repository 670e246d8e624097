package receipt

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/recording"
	"github.com/belay/belay/internal/store/statedir"
)

const (
	// lookTimeout bounds the search for what an agent has left behind.
	lookTimeout = 20 * time.Second
	maxChanges  = 1000
)

// Close writes the receipts of a run that has ended, unless it has been closed.
// The caller holds the run's lock, and has closed its pane.
func Close(dir statedir.Run) error {
	return closeWith(dir, func(c *evidence.Closing, s *runHistory) {
		addFiles(c, dir, s.recipe)
		markUntouched(c.Artifacts, s.recipe.View.Dir, s.sandboxed)
	})
}

// Files is the part of a closing receipt that takes a look at the agent's files.
type Files struct {
	Artifacts    []evidence.Artifact `json:"artifacts"`
	OutsideScope []run.FileChange    `json:"outside_scope"`
	OutsideCount int                 `json:"outside_count"`
	OutsideError string              `json:"outside_error"`
}

// ReadFiles returns the Files of a run that has been closed.
func ReadFiles(dir statedir.Run) (Files, error) {
	c, err := load[evidence.Closing](dir.ClosingReceipt())
	if err != nil {
		return Files{}, err
	}
	return Files{c.Artifacts, c.OutsideScope, c.OutsideCount, c.OutsideError}, nil
}

// CloseCopy is Close for the copy of a run on another machine, which has looked at the files there.
func CloseCopy(dir statedir.Run, files Files) error {
	return closeWith(dir, func(c *evidence.Closing, _ *runHistory) {
		c.Artifacts = append(c.Artifacts, files.Artifacts...)
		c.OutsideScope = append(c.OutsideScope, files.OutsideScope...)
		c.OutsideCount, c.OutsideError = files.OutsideCount, files.OutsideError
	})
}

func closeWith(dir statedir.Run, lookAtFiles func(*evidence.Closing, *runHistory)) error {
	if _, err := os.Lstat(dir.ClosingReceipt()); err == nil {
		return nil
	}
	s, err := readHistory(dir)
	if err != nil {
		return err
	}
	f := s.facts
	if f.Ended == nil {
		return errors.New("its end is not in its trace")
	}
	c := &evidence.Closing{
		Header:       s.last,
		Launch:       s.launch(f),
		Tally:        s.tally,
		Recordings:   map[string]nolink.Digest{},
		Provenance:   evidence.Provenance[evidence.Closing](),
		EndReason:    f.EndReason,
		FoundAt:      s.found,
		Seconds:      seconds(f.Since.Sub(f.StartedAt)),
		TreeGone:     f.TreeGone,
		GitChanged:   f.GitChanged,
		ToolFiles:    f.ToolFiles,
		Artifacts:    []evidence.Artifact{},
		OutsideScope: []run.FileChange{},
	}
	c.Kind = evidence.ClosingKind
	c.Time = f.Since
	takeSession(c, f)
	takeOutcome(c, f.Status)
	boot, problem := s.issueBoot()
	if boot != nil {
		c.BootSignature = boot.Signature
	}
	for _, part := range recording.Parts(dir.Recording()) {
		name, _ := filepath.Rel(string(dir), part)
		if digest, err := recording.Copy(io.Discard, part, dir.Keyring()); err == nil {
			c.Recordings[name] = digest
		}
	}
	if f.Launched {
		lookAtFiles(c, s)
		c.Changes, c.ChangesError, c.Commits = s.changed.Changes, s.changed.Error, s.changed.Commits
	}
	if err := store(dir, s.recipe.SigningKey, dir.ClosingReceipt(), c); err != nil {
		return err
	}
	_ = os.Remove(dir.Survey())
	_ = os.Remove(dir.ToolFiles())
	return problem
}

func takeOutcome(c *evidence.Closing, st run.Status) {
	judged := st.Judge()
	c.Outcome = judged.Outcome
	c.Check = st.Check
	c.Error = evidence.Join(": ", judged.Why, st.Error)
	c.Error = evidence.Join("; ", c.Error, st.Missing)
	c.ExitCode, c.AgentExitCode = st.ExitCode, st.ExitCode
	if st.ExitCode != nil && *st.ExitCode == 0 {
		c.ExitCode = &judged.ExitCode
	}
	c.LastState, c.LastDetail = st.LastState, st.LastDetail
}

func takeSession(c *evidence.Closing, f run.Facts) {
	c.SessionState = f.SessionState
	c.HubConfirmed = f.SessionState == run.SessionEnded
	c.StopSignal = f.StopSignal
}

// addFiles keeps the run's artifacts, and lists what has changed outside its write scope.
func addFiles(c *evidence.Closing, dir statedir.Run, r spec.Resolved) {
	ctx, cancel := context.WithTimeout(context.Background(), lookTimeout)
	defer cancel()
	c.Artifacts = collect(ctx, r.View, r.Artifacts, dir.Artifacts())
	survey, err := git.LoadSurvey(dir.Survey())
	if err == nil {
		var changes []run.FileChange
		changes, err = survey.Changes(ctx)
		c.OutsideScope = append(c.OutsideScope, changes[:min(len(changes), maxChanges)]...)
		c.OutsideCount = len(changes)
	}
	if err != nil {
		c.OutsideError = err.Error()
	}
}
