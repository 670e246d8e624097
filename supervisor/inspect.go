package supervisor

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/base/fspath"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/feed"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/trace"
)

// Inspection is one run from the inside.
type Inspection struct {
	// Recipe is as it was captured. It names variables, but holds no value of one.
	Recipe resolve.Inspected `json:"recipe"`
	// Trace is all of the records, and Control those of prompts, keys and actions.
	Trace   Excerpt `json:"trace"`
	Control Excerpt `json:"control"`
}

// An Excerpt is the latest records of a run, and says what it leaves out.
type Excerpt struct {
	// Complete means that Records are all that there are, and that the trace is undamaged.
	Complete bool `json:"complete"`
	Total    int  `json:"total"`
	Omitted  int  `json:"omitted"`
	// Pruned is how many records, of any kind, the run's trace has lost to its limits. They are not in Total.
	Pruned uint64 `json:"pruned"`
	// Ended is false while more can come.
	Ended bool `json:"ended"`
	// Damage is why the trace could not be read past Total.
	Damage  string  `json:"damage,omitempty"`
	Records []Event `json:"records"`
}

func (x *Excerpt) add(e Event, limit int) {
	if x.Total, x.Records = x.Total+1, append(x.Records, e); limit > 0 && len(x.Records) > limit {
		x.Omitted, x.Records = x.Omitted+1, x.Records[1:]
	}
}

// Inspect reads any generation of an agent. Each Excerpt has at most limit records, or with zero all.
func (c *Client) Inspect(ctx context.Context, name string, generation, limit int) (in Inspection, err error) {
	if c.remote() {
		return call(ctx, c, farInspect, inspectParams{Target{Name: name, Generation: generation}, limit})
	}
	if err := spec.CheckName(name); err != nil {
		return in, err
	}
	dir := c.dir.Agent(name).Run(generation)
	stored, err := runlog.LoadRecipe(dir)
	in.Recipe = resolve.Inspect(stored)
	if !fspath.MayExist(string(dir)) {
		return in, fmt.Errorf("generation %d of %s is not kept: it may have been pruned", generation, name)
	} else if err != nil {
		return in, err
	}
	f, damage := runlog.Replay(dir, func(r trace.Record, event run.Event, _ *run.Facts) {
		if pruned, ok := event.(*run.Pruned); ok {
			in.Trace.Pruned, in.Control.Pruned = pruned.Gap.Records(), pruned.Gap.Records()
			return
		}
		e := Event{Time: r.Time, Agent: name, Generation: generation, Seq: r.Seq, Kind: r.Kind, Text: feed.Text(r), Data: r.Data}
		if in.Trace.add(e, limit); slices.Contains([]string{"control", "sending", "delivery", "keys", "stopping"}, r.Kind) {
			in.Control.add(e, limit)
		}
	})
	for _, x := range []*Excerpt{&in.Trace, &in.Control} {
		if x.Records, x.Ended, x.Complete = append([]Event{}, x.Records...), f.Ended != nil, x.Omitted == 0 && x.Pruned == 0 && damage == nil; damage != nil {
			x.Damage = damage.Error()
		}
	}
	return in, nil
}
