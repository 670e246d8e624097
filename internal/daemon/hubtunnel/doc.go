// Package hubtunnel shares this machine's embedded hub with a team's agents on another host.
//
// [Start] leaves a detached process, [Serve], for each team and host. That
// enrols the agents, logs in, and gives the far end ([Guests]) their identities.
// The far end listens on a Unix socket in its own state directory, and passes
// each request back over the link. No port is opened on either machine.
package hubtunnel
