package receipt

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/cast"
	"github.com/belay/belay/internal/nolink"
	"github.com/belay/belay/internal/recipe"
	"github.com/belay/belay/internal/repo"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/sign"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/trace"
)

const (
	// lookTimeout bounds the look at what an agent has left behind.
	lookTimeout = 20 * time.Second
	maxChanges  = 1000
)

// Close writes the receipts of a run that has ended, unless it has been closed.
// The caller holds the run's lock, and has closed its pane.
func Close(dir state.Run) error {
	if _, err := os.Lstat(dir.ClosingReceipt()); err == nil {
		return nil
	}
	s, err := readStory(dir)
	if err != nil {
		return err
	}
	f := s.facts
	if f.Ended == nil {
		return errors.New("its end is not in its trace")
	}
	c := &Closing{
		Header: s.last, Launch: s.launch(f), Tally: s.tally, Recordings: map[string]nolink.Digest{}, Provenance: provenance[Closing](),
		EndReason: f.EndReason, FoundAt: s.found, Seconds: seconds(f.Since.Sub(f.StartedAt)),
		TreeGone: f.TreeGone, GitChanged: f.GitChanged, ToolFiles: f.ToolFiles,
		Artifacts: []Artifact{}, OutsideScope: []repo.Change{},
	}
	c.Kind, c.Time = closingKind, f.Since
	c.takeSession(f)
	c.takeOutcome(f.Status)
	boot, problem := s.issueBoot()
	if boot != nil {
		c.BootSignature = boot.Signature
	}
	for _, part := range cast.Parts(dir.Recording()) {
		name, _ := filepath.Rel(string(dir), part)
		if digest, err := cast.Copy(io.Discard, part, dir.Keyring()); err == nil {
			c.Recordings[name] = digest
		}
	}
	if f.Launched {
		c.lookAround(dir, s.recipe)
	}
	if err := store(dir, s.recipe.SigningKey, dir.ClosingReceipt(), c); err != nil {
		return err
	}
	_ = os.Remove(dir.Survey())
	_ = os.Remove(dir.ToolFiles())
	return problem
}

func (c *Closing) takeOutcome(st run.Status) {
	judged := st.Judge()
	c.Outcome, c.Error = judged.Outcome, join(": ", judged.Why, st.Error)
	c.ExitCode, c.AgentExitCode = st.ExitCode, st.ExitCode
	if st.ExitCode != nil && *st.ExitCode == 0 {
		c.ExitCode = &judged.ExitCode
	}
	c.LastState, c.LastDetail = st.LastState, st.LastDetail
}

func (c *Closing) takeSession(f run.Facts) {
	c.SessionState, c.HubConfirmed, c.StopSignal = f.SessionState, f.SessionState == run.SessionEnded, f.StopSignal
}

func (c *Closing) lookAround(dir state.Run, r recipe.Recipe) {
	ctx, cancel := context.WithTimeout(context.Background(), lookTimeout)
	defer cancel()
	c.Artifacts = collect(ctx, r.View, r.Artifacts, dir.Artifacts())
	survey, err := repo.LoadSurvey(dir.Survey())
	if err == nil {
		var changes []repo.Change
		changes, err = survey.Changes(ctx)
		c.OutsideScope, c.OutsideCount = append(c.OutsideScope, changes[:min(len(changes), maxChanges)]...), len(changes)
	}
	if err != nil {
		c.OutsideError = err.Error()
	}
}

// Amend signs a closing receipt anew over what the holder of a journal has added
// since the mark before. One that did not reach to that mark is left as it is.
func Amend(dir state.Run, before trace.Mark, j *run.Journal) error {
	if _, err := os.Lstat(dir.ClosingReceipt()); err != nil || j.Mark() == before {
		return nil //nolint:nilerr // there is nothing to amend
	}
	c, err := load[Closing](dir.ClosingReceipt())
	if err != nil || c.Trace != before {
		return err
	}
	r, err := recipe.Load(dir)
	if err != nil {
		return err
	}
	key, err := sign.Choose(r.SigningKey, dir.Agent().State().SigningKey())
	if err != nil || key.Public() != c.PublicKey {
		return errors.Join(err, errors.New("the key of its closing receipt has gone"))
	}
	c.Trace = j.Mark()
	c.takeSession(j.Facts())
	return store(dir, r.SigningKey, dir.ClosingReceipt(), c)
}
