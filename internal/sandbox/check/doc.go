// Package check runs an operator's command on the files that an agent has left, in a sandbox of its own.
//
// That sandbox has the agent's paths, tools, allowed hosts and credentials. Its home and its cache layers are new, and
// it has no model key, no login and no way to a keeper or a hub. [Run] needs no live agent. If there is one, the
// caller must keep it from running meanwhile.
package check
