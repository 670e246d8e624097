package api

import "github.com/belay/belay/internal/base/rpc"

// LandOptions say how to land an agent's work. The zero value makes a merge commit on the branch that it started from.
type LandOptions struct {
	// Onto names another branch.
	Onto string `json:"onto,omitempty"`
	// Squash makes one commit with one parent.
	Squash bool `json:"squash,omitempty"`
	// Message replaces the commit message that belay would write.
	Message string `json:"message,omitempty"`
	// Check replaces the check that the agent was started with.
	Check string `json:"check,omitempty"`
	// HandBack sends a conflict or a failed check to the agent as its next prompt.
	HandBack bool `json:"hand_back,omitempty"`
	// Accept is the operator's consent to a change that edits its own check, that has commits which the agent did not
	// make, or that holds the work of other agents which has not landed. It lifts no rule of a policy.
	Accept bool `json:"accept,omitempty"`
}

// LandRequest asks to land the work of one agent.
type LandRequest struct {
	Name string `json:"name"`
	LandOptions
}

// SettleLanding has the supervisor wait for the landing that is under way in a repository, finish it if its process
// was killed, and show the result in the status. The parameter is the repository's common git directory.
const SettleLanding rpc.Method[string, rpc.None] = "settle_landing"
