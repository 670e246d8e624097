// Package participant is an agent's client of an Olimpyx hub, real or embedded.
//
// Load an identity with [LoadIdentity], then [Begin] a session, keep it live
// with [Session.Heartbeat], and [Session.End] it. Every session is written
// ahead to a record, so if its process dies, any other can [Finish] it.
// [Session.Do] calls any other route, and [Keys] makes a write safe to repeat.
// Between sessions, [CheckAccess] looks for a signal.
//
// Each call makes one attempt, bounded by its own deadline. Timing and retries
// are left to the caller, who sorts errors with [SignalOf], [Temporary] and
// [RetryAfter]. No error holds a token.
package participant
