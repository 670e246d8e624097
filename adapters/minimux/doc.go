// Package minimux drives panes over the minimux protocol.
//
// [NewBuiltin] uses belay's own pane host, which needs nothing installed and
// has every capability. [New] uses the real minimux daemon, and claims less.
// On both, each pane has a session of its own, named by its ID.
package minimux
