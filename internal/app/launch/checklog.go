package launch

import (
	"context"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/supervisor"
)

// CheckLog returns the last lines that a run's latest check printed, if they can be read.
func CheckLog(ctx context.Context, c *supervisor.Client, st supervisor.Status) []string {
	result, err := c.TurnResult(ctx, TargetOf(st), st.Check.Turn)
	if err != nil || result.Check == nil {
		return nil
	}
	return scrub.LastLines(result.Check.Output, 20)
}
