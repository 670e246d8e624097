// Package observe works out what state an agent is in, from its output, its screen, its hooks and its processes.
//
// The rules are the methods of assessor, which read no clock, take no lock and do no I/O. An [Observer] is the thin
// layer around them: it takes evidence from any goroutine, assesses it when it changes or when time alone could change
// the answer, and writes each new state to the trace.
package observe
