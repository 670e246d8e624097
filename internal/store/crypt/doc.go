// Package crypt encrypts the lines of traces and recordings, each by itself, so
// that a file can be appended to and can mix them with plain lines.
//
// A [Keyring] says which keys a state directory uses. It gives writers a [Key],
// and readers a [Reader].
package crypt
