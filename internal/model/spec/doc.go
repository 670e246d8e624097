// Package spec describes an agent: the [Request] that an operator makes, the [Resolved] recipe that is
// stored for each run, and the [Grants] in it. Package resolve turns the first into the second.
package spec
