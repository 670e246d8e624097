// Package mcp is `belay mcp`: belay's commands as tools of the Model Context Protocol, over stdio.
//
// [ServeOperator] runs outside a sandbox, and [ServeAgent] inside one.
// Neither decides what an agent may do.
// The list of tools is a convenience, and the keeper and the supervisor check each call again.
package mcp
