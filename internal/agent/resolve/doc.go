// Package resolve turns what an operator asked for into a run's launch settings, a spec.Resolved. All that a run
// needs is resolved and checked before anything starts, so that a restart depends on no file that may since have
// changed.
//
// [Capture] resolves an operator's request, and [Delegate] a manager's request. [Captured.Consent] refuses a launch
// if an agent could have edited its files to gain access. [Reread] and [Rebuild] apply later edits to a policy.
package resolve
