// Package plain hosts panes without a terminal back end: a pane is a child of the
// caller, on the caller's own terminal or pipes. It is tier 0.
//
// There is no screen and no server, and only the [Adapter] that opened a pane
// can use it.
package plain
