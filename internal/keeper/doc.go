// Package keeper is the process beside each agent, outside its sandbox.
//
// [Keep] is all that a pane runs. It holds the run's lock and trace, the hub
// session and the rope to init; it relays the agent's terminal, watches its
// inbox, serves the door, and tells the supervisor what it sees. It needs the supervisor only to
// read the screen, so it goes on enforcing without one, and starts another.
package keeper
