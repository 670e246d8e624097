package proof

import (
	"fmt"
	"slices"

	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/store/statedir"
)

// Statement returns the statement that an agent's folder keeps for a landed commit, or nil.
func Statement(agent statedir.Agent, commit string) (*evidence.Envelope, error) {
	envelopes, err := readList[evidence.Envelope](agent.Statements())
	for _, e := range slices.Backward(envelopes) {
		if s, _, err := open(e, []evidence.PublicKey{claimedKey(e)}); err == nil && s.Predicate.Commit == commit {
			return &e, nil
		}
	}
	return nil, err
}

// Keep stores with its author a statement that was signed on another machine.
func Keep(agent statedir.Agent, e evidence.Envelope) error {
	if _, _, err := open(e, []evidence.PublicKey{claimedKey(e)}); err != nil {
		return fmt.Errorf("cannot keep the statement: %w", err)
	}
	return keep(agent, e)
}
