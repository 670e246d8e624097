// Package uplink is a run's connection to its hub. A [Conn] lasts for the whole run,
// while sessions are opened and closed under it. Calls on it survive an expired
// session, a lost reply or a busy hub. They all fail once the run has lost its access.
package uplink
