// Package memory keeps what agents and their operator want remembered, one fact a record.
//
// Callers use a [Client], which is the same inside a sandbox and outside. Its
// requests name no caller: whoever carries one to the store says who asks. The
// store is a [Session] on a transaction of the embedded hub's database.
//
// A record that the caller may not read is treated in every way as one that does
// not exist, down to the statistics by which results are ranked.
package memory
