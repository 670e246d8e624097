package local

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/feed"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/trace"
)

// controlKinds are the kinds of record that go into an Inspection's Control.
var controlKinds = []string{"control", "sending", "delivery", "keys", "stopping"}

// Inspect reads any generation of an agent from disk. It needs no supervisor.
func (s *Service) Inspect(_ context.Context, r api.InspectRequest) (service.Inspection, error) {
	var in service.Inspection
	if err := spec.CheckName(r.Name); err != nil {
		return in, err
	}
	dir := s.dir.Agent(r.Name).Run(r.Generation)
	settings, err := runlog.LoadRecipe(dir)
	in.Recipe = resolve.Inspect(settings)
	if !fspath.MayExist(string(dir)) {
		return in, api.ErrNotFound.Errorf(
			"generation %d of %s is not kept: it may have been pruned", r.Generation, r.Name)
	}
	if err != nil {
		return in, err
	}
	var pruned uint64
	facts, damage := runlog.Replay(dir, func(record trace.Record, event run.Event, _ *run.Facts) {
		if removed, ok := event.(*run.Pruned); ok {
			pruned = removed.Gap.Records()
			return
		}
		e := api.Event{
			Time: record.Time, Agent: r.Name, Generation: r.Generation,
			Seq: record.Seq, Kind: record.Kind, Text: feed.Text(record), Data: record.Data,
		}
		addRecord(&in.Trace, e, r.Limit)
		if slices.Contains(controlKinds, record.Kind) {
			addRecord(&in.Control, e, r.Limit)
		}
	})
	for _, excerpt := range []*api.Excerpt{&in.Trace, &in.Control} {
		excerpt.Records = append([]api.Event{}, excerpt.Records...) // never null in JSON
		excerpt.Pruned = pruned
		excerpt.Ended = facts.Ended != nil
		excerpt.Complete = excerpt.Omitted == 0 && pruned == 0 && damage == nil
		if damage != nil {
			excerpt.Damage = damage.Error()
		}
	}
	return in, nil
}

// addRecord appends an event to an excerpt, and drops the oldest if that exceeds a limit other than zero.
func addRecord(excerpt *api.Excerpt, e api.Event, limit int) {
	excerpt.Total++
	excerpt.Records = append(excerpt.Records, e)
	if limit > 0 && len(excerpt.Records) > limit {
		excerpt.Omitted++
		excerpt.Records = excerpt.Records[1:]
	}
}
