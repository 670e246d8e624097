package link

import (
	"context"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
)

// attendingTimeout is short, because the agent stands still meanwhile.
const attendingTimeout = 3 * time.Second

// Attending reports whether an operator is watching the console. With no supervisor, nobody is.
func (l *Link) Attending(ctx context.Context) bool {
	conn := l.conn.Get()
	if conn == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, attendingTimeout)
	defer cancel()
	attended, err := api.Attended.Call(ctx, conn, rpc.None{})
	return attended && err == nil
}

// AwaitAbsence returns when no operator is watching the console, or when ctx is done.
func (l *Link) AwaitAbsence(ctx context.Context) {
	if conn := l.conn.Get(); conn != nil {
		_, _ = api.Unattended.Call(ctx, conn, rpc.None{}) // a lost supervisor has lost its consoles too
	}
}
