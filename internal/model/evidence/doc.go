// Package evidence holds the signed receipts of a run, and puts them into plain words.
// Package receipt issues and verifies them.
package evidence
