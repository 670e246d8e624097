// Package uplink is a run's line to its hub. Sessions come and go under a
// [Line]; its users make calls that outlast an expired session, a lost reply
// or a busy hub, and that all fail once the run has lost its access.
package uplink
