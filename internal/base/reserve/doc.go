// Package reserve keeps some disk space in a file, and gives it up when the
// disk is full, so that the end of a session or a run can still be stored.
package reserve
