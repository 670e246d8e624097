// Package run defines what is known of one run: the events of its trace, the [Facts] that they add up to, and
// the judgement of how it went. Package runlog reads and writes the events.
package run
