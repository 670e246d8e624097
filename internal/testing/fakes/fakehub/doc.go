// Package fakehub is a strict in-memory stand-in for a real Olimpyx server, for
// tests. It serves a participant's routes on loopback, with the real server's
// quirks and none of the embedded hub's extensions.
//
// It follows a description of that server's source, and has not been compared
// with a running one. It shares no code with the hub or the client, so that a
// mistake in theirs is not repeated here.
package fakehub
