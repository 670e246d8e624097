package export

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/snapshot"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

// The result files. They are in each run's folder and, if the export is of one agent, also at its top.
const (
	resultFile = "result.json"
	answerFile = "answer.md"
	patchFile  = "changes.patch"
	// patchNotesFile says what the patch lacks, or why there is none.
	patchNotesFile = "changes.txt"
	checkLogFile   = "check.log"
)

var resultFiles = []string{resultFile, answerFile, patchFile, patchNotesFile, checkLogFile}

// A result is a run's latest turn, and the text of its result files by name.
type result struct {
	turn  run.TurnResult
	files map[string][]byte
}

func newResult(turn run.TurnResult) result {
	text, _ := json.MarshalIndent(turn, "", "  ") // it holds only strings, times and finite numbers
	r := result{turn, map[string][]byte{resultFile: append(scrub.JSON(text), '\n')}}
	if turn.Answer != nil {
		r.files[answerFile] = []byte(*turn.Answer)
	}
	if turn.Check != nil && (turn.Check.ExitCode != nil || turn.Check.Output != "") {
		r.files[checkLogFile] = []byte(turn.Check.Output)
	}
	return r
}

func readResult(ctx context.Context, dir statedir.Run, st run.Status) (result, error) {
	turns, err := runlog.Results(dir)
	turn := turns[len(turns)-1]
	if st.Private {
		turn = turn.WithoutText()
	}
	r := newResult(turn)
	// A missing patch does not fail the export, which must also work where git is not installed.
	d, diffErr := snapshot.Diff(ctx, dir, st.State != lifecycle.Ended, api.DiffOptions{Redacted: true})
	if diffErr != nil {
		d.Notes = []string{"there is no patch: " + scrub.Line(diffErr.Error(), 2000)}
	} else {
		r.files[patchFile] = d.Patch
	}
	if len(d.Notes) > 0 && !errors.Is(diffErr, snapshot.ErrNone) {
		r.files[patchNotesFile] = []byte(strings.Join(d.Notes, "\n") + "\n")
	}
	return r, err
}

// results writes the result files, but none at the top that is in foreign. It returns each agent's latest turn.
func (w *writer) results(
	ctx context.Context, from statedir.Dir, runs []evidence.Evidence, outcomes []Outcome, foreign []string,
) (latest map[string]run.TurnResult, err error) {
	latest = map[string]run.TurnResult{}
	var last result
	for _, e := range runs {
		l := listed{Agent: e.Status.Name, Generation: e.Status.Generation}
		var readErr error
		last, readErr = readResult(ctx, from.Agent(l.Agent).Run(l.Generation), e.Status)
		if readErr != nil && e.Fault == nil {
			err = errors.Join(err, fmt.Errorf("cannot read the turns of %s: %w", l.Agent, readErr))
		}
		err = errors.Join(err, w.result(l.path(), last, nil))
		latest[l.Agent] = last.turn
	}
	for _, o := range outcomes {
		if _, ran := latest[o.Agent]; !ran {
			why := cmp.Or(o.Failure, "it was not started")
			last = newResult(run.TurnResult{Name: o.Agent, Outcome: run.Failed, Why: why, Closed: true})
			latest[o.Agent] = last.turn
		}
	}
	if len(latest) == 1 {
		err = errors.Join(err, w.result(".", last, foreign))
	}
	return latest, err
}

func (w *writer) result(dir string, r result, except []string) (err error) {
	for name, text := range r.files {
		if !slices.Contains(except, name) {
			err = errors.Join(err, w.text(filepath.Join(dir, name), text))
		}
	}
	return err
}
