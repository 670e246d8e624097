// Package snapshot records an agent's files at the start and end of its run and of each turn, and gives the
// difference between two such moments as a git patch.
//
// The holder of a run's lock calls [Begin], then [StartTurn] and [EndTurn] for each turn, then [Finish]. Anyone may
// call [Diff]. All state is in the run's folder, so another process can finish for a keeper that was killed.
// An [Undo] puts files back from the snapshots.
//
// Git never sees the work tree. This package reads it, following no link, and tells a changed file by its inode and
// change time. The first snapshot lists every file, and borrows the content of the clean ones from the repository.
// Each later one holds only what changed, with the content before and after, so a diff needs no repository. Git
// runs only in a [git.Scratch], to read borrowed content and to compare.
package snapshot
