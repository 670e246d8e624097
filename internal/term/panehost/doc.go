// Package panehost is belay's own pane host, the server behind the builtin substrate.
//
// [Serve] is all of its surface. It speaks the minimux protocol, with the
// extensions that docs/reference/back-ends/minimux.md lists. A host has sessions, a session has
// panes, and a pane has a terminal, which is the only part that knows the
// emulator. No lock is held while writing to a client or a PTY, so neither a
// stuck client nor a stuck program delays anything else.
package panehost
