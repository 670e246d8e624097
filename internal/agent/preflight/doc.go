// Package preflight holds the checks that must pass before an agent is launched. Each failed check says how to
// fix it.
//
// The supervisor makes the cheap checks before every launch. The launch itself tries the sandbox and an
// external hub, before the agent starts. [Sandbox] and [Hub] try them without a launch.
package preflight
