// Package hub is belay's embedded Olimpyx server, on one SQLite file.
//
// It serves sessions and the inbox with a real server's envelopes, order of
// checks and error codes, and enrols agents in-process for its one local owner.
// It keeps only hashes of tokens, and answers a write only once a kill can no
// longer lose it. Several processes may have the same file open.
package hub
