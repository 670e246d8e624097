// Package tui is belay's two full-screen programs: [Top], the console, and [Replay].
//
// One goroutine owns the console's state. Whatever waits on a supervisor runs
// apart and posts its result, so a source that hangs holds up no other. A frame
// is a function of that state, and all its text is scrubbed where it is drawn.
package tui
