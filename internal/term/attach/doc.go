// Package attach joins a person's terminal to a pane. It forwards keys and resizes, watches for
// the detach key, and shows the notice that names that key.
package attach
