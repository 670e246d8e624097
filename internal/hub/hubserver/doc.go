// Package hubserver is belay's Olimpyx server, on one SQLite file.
//
// It has a real server's envelopes, order of checks and error codes; routes.go
// lists what it serves. Each request is one transaction, which holds its effect,
// its events and its stored answer, and is answered only once a kill can no longer
// lose it. Tokens and passwords are kept only as hashes.
//
// Several processes may have the same file open, but only one should serve it: a
// held poll hears only of what its own Hub has written.
package hubserver
