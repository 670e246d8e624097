package participant

import (
	"context"
	"errors"
	"net/http"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/olimpyx"
)

// explainUnlink rewords a restriction that is really an unlinking. A real server answers a session in the same
// way for both, but after an unlinking it no longer knows the agent's own token. The signal stays as it is.
func (s *Session) explainUnlink(ctx context.Context, err error) error {
	refusal, ok := errors.AsType[*hubError](err)
	hub := s.record.endpoint()
	if !ok || refusal.signal != Restricted || hub.embedded() {
		return err
	}
	_, probeErr := hub.exchange(ctx, request{path: "/v1/limits", token: *s.agentToken})
	if status, code, _ := Refusal(probeErr); status != http.StatusUnauthorized || code != olimpyx.CodeUnauthorized {
		return err
	}
	unlinked := *refusal
	unlinked.message = "the agent's owner has unlinked it"
	unlinked.text = unlinked.message + " from " + hub.name
	return hint.With(&unlinked, "enrol a new agent with `belay owner enroll`")
}
