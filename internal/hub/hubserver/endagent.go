package hubserver

import (
	"context"
	"fmt"
)

// EndSessionsOf ends every session that an agent has not ended. It is for a host that knows the agent to be dead, or
// is ending it, and does not have the session's token.
func (h *Hub) EndSessionsOf(ctx context.Context, agentID, reason string) error {
	err := h.transact(ctx, false, func(s *store) error {
		s.endSessions(agentID, reason)
		return s.tx.Err
	})
	if err != nil {
		return fmt.Errorf("cannot end the agent's sessions: %w", err)
	}
	return nil
}
