// Package local is the service for a state directory on this machine.
//
// It does the work that needs the operator's own directory, variables and files: it resolves a Spec, asks for
// consent, plans a team, makes worktrees, reads traces and follows a foreground run. Everything else goes to the
// supervisor, which it starts when none is running.
package local
