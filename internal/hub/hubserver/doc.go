// Package hubserver is belay's Olimpyx server, on one SQLite file.
//
// It uses the same envelopes, order of checks and error codes as a real server.
// routes.go lists what it serves. Each request is one transaction, which stores the
// request's effect, its events and its answer. The answer is sent only after the
// commit, so killing the hub cannot lose it. Tokens and passwords are kept only as hashes.
//
// Several processes may have the same file open, but only one should serve it: a
// long poll is woken only by what its own Hub writes.
package hubserver
