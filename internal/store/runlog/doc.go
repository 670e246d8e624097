// Package runlog reads a run's folder: its events, its recipe and its last screen.
// Whoever holds the run's lock adds events through a [Journal].
package runlog
