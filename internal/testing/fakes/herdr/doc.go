// Package herdr stands in for a herdr 0.8.2 server (protocol 20) in tests.
//
// It runs in the test's process, hosts real programs on real PTYs, and serves
// the methods that belay uses with herdr's quirks. It is written from herdr's
// source and schema, not from a running server. A parameter that herdr would
// silently ignore fails the test here.
//
// If BELAY_HERDR_SCHEMA is the path of herdr's schema (the output of
// `herdr api schema --json`), every request, reply and event is checked against it.
package herdr
