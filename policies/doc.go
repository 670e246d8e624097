// Package policies holds belay's decisions that need no I/O.
//
// Start with [Parse], which reads a policy file's bytes into a [Policy].
// Finding the file, and enforcing what it says, are left to the caller.
package policies
