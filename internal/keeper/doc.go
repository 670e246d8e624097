// Package keeper is the process beside each agent, outside its sandbox.
//
// [Keep] is all that a pane runs. It holds the run's lock and trace, launches the agent step by step, waits for a
// reason to stop, and ends the run: it kills the agent, calls the hub, and only then writes. It needs the supervisor
// only to read the screen, so it goes on enforcing without one, and starts another.
//
// The work in between is done by parts, each of which owns its state and is given only what it needs:
//
//   - rules holds the current policy.
//   - observe works out the agent's state.
//   - prompt queues prompts, in order and at most once.
//   - driver is how the agent is talked to, on a PTY or on pipes.
//   - presence keeps the hub session.
//   - door is the agent's port to the keeper and the network.
//   - access is the operator's way into the sandbox: commands and ports.
//   - link is the connection to the supervisor.
package keeper
