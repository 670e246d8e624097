// Package remote reaches the belay of another host through the user's own ssh.
//
// [Host.Dial] has ssh run one fixed command, which becomes [Serve] there. From
// then on everything is JSON-RPC on ssh's standard streams, so no argument,
// prompt or variable passes through a shell or shows in a process list, and
// nothing listens on a port. [Host.Run] uses such a link for a whole command line.
package remote
