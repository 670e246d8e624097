// Package herdr gives a test a herdr server: the real one if BELAY_TEST_HERDR
// names its binary, and otherwise a stand-in for 0.8.2 (protocol 20).
//
// The stand-in runs in the test's process, hosts real programs on real PTYs, and
// serves the methods that belay uses with herdr's quirks. Tests that pass on both
// keep it true. A parameter that herdr would silently ignore fails the test here.
//
// If BELAY_HERDR_SCHEMA is the path of herdr's schema (the output of
// `herdr api schema --json`), the stand-in checks every request, reply and event against it.
package herdr
