// Package owner acts for the person who owns agents, on the embedded hub (Local)
// or on a server (Remote), which may be a real Olimpyx server of either revision.
//
// It shares the reference client's owner home. It never stores a password, and
// sends a stored token only to the server that issued it. What it returns was
// written by others, and is not yet safe to print.
package owner
