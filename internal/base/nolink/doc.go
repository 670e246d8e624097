// Package nolink reads trees that someone else controls: an agent's directory,
// or a folder from another machine. It follows no symbolic link in any part of
// a path, waits on no pipe, and bounds what it reads.
package nolink
