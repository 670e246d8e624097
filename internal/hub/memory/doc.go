// Package memory stores what agents and their operator want remembered, one fact in each record.
//
// Callers use a [Client], which works the same inside a sandbox and outside. A request
// does not say who sent it: the process that passes it to the store adds the caller.
// The store is a [Session] on a transaction of the embedded hub's database.
//
// A record that the caller may not read is treated in every way as if it did not
// exist. It does not even affect the statistics by which results are ranked.
package memory
