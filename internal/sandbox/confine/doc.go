// Package confine runs one agent's process tree under an init of its own, and
// makes sure that the tree dies with whoever started it.
//
// [NewView] decides what of the host's files an agent sees. [Open] starts init,
// which is this executable again, running [Init]; the two talk over the rope, a
// socketpair whose end of file tells init to kill the tree. [Tree.Reap] is for
// a process that finds a tree whose keeper has died.
package confine
