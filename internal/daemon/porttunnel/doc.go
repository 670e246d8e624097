// Package porttunnel publishes a port of an agent on another host, on this machine's loopback.
//
// [Open] leaves a detached process, [Serve], which listens until the run ends. It carries each connection in calls
// on a link to the host, where [Answer] connects to the agent. So it needs nothing of the link's transport but a
// stream, and no port is opened on the host.
package porttunnel
