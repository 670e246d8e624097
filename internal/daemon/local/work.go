package local

import (
	"bytes"
	"context"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/daemon/report"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/snapshot"
	"github.com/belay/belay/internal/store/statedir"
)

// workOf returns what a report shows of a run's work, or nil if the run can no longer be read.
func workOf(ctx context.Context, dir statedir.Run, st run.Status) *evidence.Work {
	w, err := report.ReadWork(dir)
	if err != nil {
		return nil
	}
	options := api.DiffOptions{TextOnly: true, Redacted: true, MaxBytes: report.MaxPatch}
	d, err := snapshot.Diff(ctx, dir, st.State != lifecycle.Ended, options)
	if err == nil {
		w.Changes = &d.Changes
		report.AddDiff(w, bytes.NewReader(d.Patch))
	} else if w.Changes != nil {
		w.DiffError = scrub.Line(err.Error(), 400)
	}
	return w
}
