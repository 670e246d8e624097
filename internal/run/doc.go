// Package run is what is known of one run: the events of its trace, the facts
// that they add up to, and the journal through which the holder of the run's
// lock adds more. A keeper and a supervisor know a run by nothing else.
package run
