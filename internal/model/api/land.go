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

// A LandingTarget names an agent, and the common git directory of the repository that its work lands in.
type LandingTarget struct {
	Name       string `json:"name"`
	Repository string `json:"repository"`
}

// WatchLanding has the supervisor show an agent's landings in its status. The supervisor also waits, after it has
// answered, for the landing that is under way in the repository, and finishes that if its process is killed.
const WatchLanding rpc.Method[LandingTarget, rpc.None] = "watch_landing"
