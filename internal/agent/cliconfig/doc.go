// Package cliconfig reads the user's own set-up of an agent CLI, and works out what of it an agent gets:
// instructions, skills, commands, settings, hooks and MCP servers, without their secrets.
//
// A harness profile names the files. [Read] serves a launch, and [Survey] tells belay setup what a policy would
// need. Nothing here writes a file.
package cliconfig
