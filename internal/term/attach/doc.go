// Package attach is the person's side of an attach: raw mode, resizes, the
// detach key, and the notice that names that key.
package attach
