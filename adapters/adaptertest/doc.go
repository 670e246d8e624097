// Package adaptertest is the conformance suite that every adapter passes.
//
// Call [Run] from a test. The panes run the test binary itself, which this
// package turns into a puppet before main starts, so no TestMain is needed.
package adaptertest
