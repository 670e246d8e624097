// Package participant is an agent's client of an Olimpyx hub, real or embedded.
//
// Load an identity with [LoadIdentity], then [Begin] a session, keep it live
// with [Session.Heartbeat], and [Session.End] it. Begin writes a record to disk
// before it calls the hub, so if the process dies, any other can [Finish] the session.
// [Session.Do] calls any other route, and [Keys] makes a write safe to repeat.
// Between sessions, [CheckAccess] looks for a [Signal], which is a loss of access.
//
// Each call makes one attempt, bounded by its own deadline. Timing and retries
// are left to the caller, who sorts errors with [SignalOf], [Temporary] and
// [RetryAfter]. No error holds a token.
package participant
