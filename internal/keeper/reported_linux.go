package keeper

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/keeper/reported"
	"github.com/belay/belay/internal/keeper/turn"
	"github.com/belay/belay/internal/model/price"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/costs"
)

const (
	// transcriptLag is how long a CLI may take to write a reply down, after it has said that its turn is over.
	transcriptLag = 300 * time.Millisecond
	// transcriptTries is how often that is waited for, if a turn went well and nothing has been written.
	transcriptTries = 4
	// chargesPerRecord keeps a record small.
	chargesPerRecord = 200
)

// reportsUsage says whether the agent's own figures are wanted and there: the gateway has counted none of its calls,
// nor is about to, and its CLI keeps transcripts.
func (k *keeper) reportsUsage() bool {
	if !k.journal.Facts().Launched || k.door.CallingModel() {
		return false
	}
	facts := k.journal.Facts() // only now, since a call may just have been counted
	if len(facts.Charges.Counted()) > 0 {
		return false
	}
	if k.transcripts == nil {
		k.transcripts = reported.New(k.recipe.Harness.Name, fspath.Real(k.dir.Agent().Home()), facts.StartedAt)
	}
	return k.transcripts != nil && k.transcripts.Started()
}

// awaitReportedUsage records the agent's own figures for a turn. What its CLI writes later counts for the next turn.
func (k *keeper) awaitReportedUsage(ctx context.Context, ended *turn.Ended) {
	if !k.reportsUsage() {
		return
	}
	for range transcriptTries {
		if !ended.Last {
			_ = wait.Sleep(ctx, transcriptLag)
		}
		if k.recordReportedUsage() || ended.Outcome != run.Done || ended.Last || ctx.Err() != nil {
			return
		}
	}
}

// recordReportedUsage records what is new in the agent's transcripts, and reports whether there was anything.
func (k *keeper) recordReportedUsage() bool {
	if !k.reportsUsage() {
		return false
	}
	charges := k.transcripts.Read()
	for i := range charges {
		c := &charges[i]
		c.USD = price.List(k.recipe.Prices).Cost(*c, "", time.Now())
		c.Model = redact.Credentials(k.secrets.Redact(c.Model))
	}
	for some := range slices.Chunk(charges, chargesPerRecord) {
		k.journal.RecordOrLog(run.UsageReported{Charges: some})
		if err := costs.Of(k.dir.Agent().State()).Add(k.journal.Facts(), some); err != nil {
			slog.Error("cannot add the agent's figures to the totals", "err", err)
		}
	}
	return len(charges) > 0
}
