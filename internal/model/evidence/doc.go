// Package evidence defines the signed receipts of a run, and describes a run in plain words.
// Package receipt issues and verifies the receipts.
package evidence
