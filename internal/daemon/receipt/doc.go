// Package receipt makes, reads and checks the signed records of a run.
//
// A receipt is what the run's trace and recipe add up to, and names the last
// trace record that it rests on, so that its signature covers all up to there.
// The supervisor's [Signer] writes them, with [IssueBoot], [Close] and [Amend];
// a keeper never holds the key.
//
// [Gather] is all that is known of a run, and [Verify]
// checks a run's folder, here or in an export.
package receipt
