// Package briefing writes what an agent is told at its start: its role, its
// skills, its standing memory and how to use the hub. [Handoffs] puts the same in
// a file, for a host that belay cannot type into.
package briefing
