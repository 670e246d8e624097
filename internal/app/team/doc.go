// Package team reads a team file, and makes the running agents match it.
//
// [Load] checks all of a file and the recipes that it uses. A [Crew] then plans,
// starts, watches and stops its agents, each through the supervisor of its place.
package team
