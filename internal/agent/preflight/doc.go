// Package preflight is the readiness gate: what must hold before an agent is
// launched, each check with its fix.
//
// The supervisor makes the checks that cost nothing before every launch. The
// sandbox and a real hub are tried by the launch itself, before the agent
// starts, and by [Sandbox] and [Hub] for whoever wants to know beforehand.
package preflight
