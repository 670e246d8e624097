// Package trust tells what an agent could have written from what the operator wrote.
//
// The supervisor records in a [Ledger] which paths each run can write, and from when until when.
// A file or link whose change time lies in such a span counts as the agent's work. The kernel sets
// that time, and no program can choose it.
//
// Open every path that a user names with [Ledger.OpenFile], find every program that runs outside a
// sandbox with [Ledger.LookPath], and read every file that decides a launch with [Ledger.Read].
package trust
