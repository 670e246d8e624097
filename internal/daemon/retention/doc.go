// Package retention holds each agent's traces and recordings to limits of size and age.
//
// The oldest goes first: earlier runs as a whole, and then the segments of the
// latest run's trace between its first and its last. A [Pruner] does this for a supervisor.
package retention
