// Package attention tells a monitor whether someone should look at an agent, as a
// wake state of the Sentinel Coordination Protocol.
//
// [Of] decides, with no I/O. It goes by the state that the keeper observed, and
// reads the screen only for a marker with which an idle agent ended its answer.
package attention
