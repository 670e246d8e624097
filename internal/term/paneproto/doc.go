// Package paneproto is what both ends of the minimux protocol share: its
// envelopes and objects, a client for one request, and the builtin host's
// journal. Whatever is marked as an extension exists only on the builtin host.
package paneproto
