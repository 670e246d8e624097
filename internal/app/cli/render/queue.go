package render

import (
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/supervisor"
)

// SayQueue says how many items are in each state, and why the queue is paused if it is.
func SayQueue(s supervisor.QueueSummary) {
	parts := []string{fmt.Sprintf("%d of %d slots in use", s.Running, s.Limit)}
	count := func(n int, state string) {
		if n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", state))
		}
	}
	count(s.Queued-s.Held, "queued")
	count(s.Held, "held back")
	count(s.Done, "done")
	count(s.Failed, "failed or interrupted")
	count(s.TakenOut, "taken out")
	if s.MaxCostUSD > 0 {
		parts = append(parts, run.FormatUSD(&s.SpentUSD)+" of "+run.FormatUSD(&s.MaxCostUSD)+" spent")
		count(s.UnknownCosts, "of unknown cost")
	}
	Say("queue: %s", strings.Join(parts, ", "))
	switch s.Paused {
	case api.PausedByOperator:
		Say("it is paused; belay queue resume lets it go on")
	case api.PausedByCost:
		Say("it is paused at its cap; raise that with belay queue limit --max-cost USD")
	case api.PausedByUnknownCost:
		Say("it is paused, since an item used a model with no price, which its cap cannot count")
		Say("add the price that belay cost asks for, and then belay queue resume; " +
			"or lift the cap with belay queue limit --max-cost none")
	case api.PausedByRateLimit:
		Say("it is paused until %s after a rate limit; belay queue resume tries now",
			s.ResumesAt.Local().Format(time.TimeOnly))
	case api.PausedByError:
		Say("it is paused: %s", s.Error)
	}
}
