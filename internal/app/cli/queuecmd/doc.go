// Package queuecmd has `belay queue` and its subcommands.
package queuecmd
