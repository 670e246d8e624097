// Package tmux hosts panes in tmux 3.2 or later, one session each. It is tier 2.
//
// By default the server is private and reads none of the user's configuration.
// On a user's own server, only the sessions made here are changed. A pane is
// known by its tmux id together with a mark that holds its [adapters.Spec] ID,
// so it can be renamed or moved, and an id that a later server reuses is
// never mistaken for it.
package tmux
