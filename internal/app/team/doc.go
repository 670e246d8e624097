// Package team reads a team file, and makes the running agents match it.
//
// [Load] checks a file and the recipes that it uses. A [Reconciler] then plans, starts, watches and stops the agents,
// each through the supervisor of its host. A [Job] does all of that in order, for `belay up --wait`.
package team
