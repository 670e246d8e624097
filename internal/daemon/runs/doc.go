// Package runs is what a supervisor knows of its agents: a [Registry] with the current [Run] of each name.
//
// A Run moves through the phases launching, live, cleaning, backoff and done. Readers get a [State], which is a
// copy, so no reader waits for a disk, a keeper or a terminal back end. All of it can be rebuilt from the traces.
//
// Locks are taken in this order: the claim on a name, a run's update lock, the registry's lock.
// No I/O happens under the registry's lock, or under the lock that a reader of a State takes.
package runs
