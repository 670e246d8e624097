// Package undo takes an agent's files back to before a turn, or to before the last undo.
//
// The holder of the latest run's lock calls [Do], while the agent is paused or dead. The trace gets an Undoing event
// before any file changes, and an Undone event after the last, so [Finish] can complete an undo that was killed.
//
// In the user's own directory the files come from the run's snapshots, and one that someone else has edited since
// is left alone. In a clone they come from the work that was brought back, and git puts them there inside a sandbox.
package undo
