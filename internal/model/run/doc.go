// Package run is what is known of one run: the events of its trace, the [Facts] that they add up to,
// and the verdict on those. Package runlog reads and writes the events.
package run
