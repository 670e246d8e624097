// Package supervisor lets a Go program do what the belay command does: start agents in a sandbox, send them
// prompts, watch them, stop them and read what they recorded.
//
// Start with [NewClient]. A [Client] starts a supervisor when none is running, so the belay executable must be
// installed. Use [Client.Run] for an agent that ends with your program, and [Client.Spawn] for one that outlives it.
// [Options.Host] or [Client.On] makes the same calls on another host, over ssh.
//
// An error that a caller can act on matches one of the Err values, such as [ErrNotFound], under errors.Is.
// When the context of a call ends, the supervisor stops waiting for it too.
//
// [Serve] is the supervisor itself, and few programs need it. It keeps nothing that is not also on disk, so
// another supervisor can take over at any moment.
package supervisor
