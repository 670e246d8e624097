// Package supervisor is the process that owns a state directory's agents, and
// the Go client for it.
//
// Start with [NewClient]: its methods are belay's commands, and it starts a
// supervisor when none runs. [Serve] is that supervisor. It owns names,
// generations and restarts, opens panes and reads their screens, serves the
// embedded hub, and finishes every run whose keeper has gone. It keeps nothing
// that is not also on disk, so another can take over at any moment.
package supervisor
