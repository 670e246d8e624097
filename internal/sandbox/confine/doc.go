// Package confine runs one agent's process tree in a sandbox, under its own init process, and makes sure that
// the tree dies with whoever started it.
//
// [NewView] decides which of the host's files an agent sees. [Open] starts init, which is this executable
// again, running [Init]. The keeper and init talk over a socket pair, and init kills the tree when that is
// closed. [Reap] is for a process that finds a tree whose keeper has died.
package confine
