// Package runlog reads a run's folder: its events, its launch settings and its last screen. Whoever holds the
// run's lock adds events through a [Journal].
package runlog
