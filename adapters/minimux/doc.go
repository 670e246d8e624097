// Package minimux drives panes over the minimux protocol.
//
// [NewBuiltin] uses belay's own pane host, which needs nothing installed and
// has every capability. Each pane has a session of its own, named by its ID.
package minimux
