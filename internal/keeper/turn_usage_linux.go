package keeper

import (
	"context"
	"time"

	"github.com/belay/belay/internal/keeper/turn"
)

// usagePatience is how long a turn waits for model calls that are still open. What they spend later still counts.
const usagePatience = 2 * time.Second

// awaitUsage returns when the turn's last reply has been counted, which may be after the agent has acted on it.
func (k *keeper) awaitUsage(ctx context.Context, _ *turn.Ended) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), usagePatience)
	defer cancel()
	k.door.AwaitModelCalls(ctx)
}
