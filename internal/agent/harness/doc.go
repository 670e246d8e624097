// Package harness knows the agent CLIs: how to launch each one in a private home, and how to tell what it is
// doing.
//
// All that is particular to one program is data, a [profile.Profile]. [Find] picks it and [New] compiles it to
// a [Harness]. Apart from Find and [Harness.Prepare], nothing here does I/O or reads the clock.
package harness
