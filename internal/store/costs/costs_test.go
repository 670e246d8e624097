package costs

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestALineThatWasCutSpoilsNoOther(t *testing.T) {
	book := Of(statedir.Dir(t.TempDir()))
	noon := time.Date(2026, 5, 2, 12, 0, 0, 0, time.UTC)
	must(t, book.append(Entry{Time: noon.Add(-24 * time.Hour), Agent: "yesterday"}))
	must(t, book.append(Entry{Time: noon.Add(-time.Hour), Agent: "morning"}))
	must(t, book.append(Entry{Time: noon, Agent: "whole"}))
	must(t, book.append(Entry{Time: noon, Agent: "cut"}))
	file := filepath.Join(string(book), fileName(noon))
	info, err := os.Stat(file)
	must(t, err)
	must(t, os.Truncate(file, info.Size()-5))
	must(t, book.append(Entry{Time: noon.Add(time.Hour), Agent: "later"}))

	var got []string
	must(t, book.Read(noon, func(e Entry) { got = append(got, e.Agent) }))
	if !slices.Equal(got, []string{"whole", "later"}) {
		t.Errorf("got %v", got)
	}
}

func TestAnEarlierBelaysTokensCountOnce(t *testing.T) {
	agent := statedir.Dir(t.TempDir()).Agent("dev")
	total := func(input int64) run.TokensUsed { return run.TokensUsed{Usage: run.Usage{Input: input, Output: 1}} }
	for i, events := range [][]run.Event{
		{run.Created{Name: "dev"}, total(10), total(30)},
		{run.Created{Name: "dev", Tokens: total(30).Usage}, total(35)}, // an automatic restart
		{run.Created{Name: "dev"}, total(100)},                         // an operator's
	} {
		dir := agent.Run(i + 1)
		must(t, os.MkdirAll(string(dir), 0o700))
		journal, err := runlog.Open(t.Context(), dir)
		must(t, err)
		for _, e := range events {
			must(t, journal.Record(e))
		}
		must(t, journal.Close())
	}
	var spent run.Spend
	must(t, Unbooked(agent, time.Time{}, func(e Entry) { spent = spent.Plus(e.Charges) }))
	if spent.Total() != (run.Usage{Input: 135, Output: 2}) || spent.Cost() != nil {
		t.Errorf("got %+v", spent)
	}
}
