// Package panehost is belay's own pane host, the server behind the builtin substrate.
//
// [Serve] speaks the minimux protocol, with the extensions that docs/reference/back-ends/minimux.md lists.
// [Screen] is the emulator alone, for playing a recording.
//
// A host has sessions, a session has panes, and a pane has a terminal, which is the only part that knows the emulator.
// No lock is held while writing to a client or a PTY, so a stuck client or program delays nothing else.
package panehost
