// Package crypt encrypts the lines of traces and recordings. Each line is encrypted by itself, so a file can be
// appended to, and can mix encrypted and plain lines.
//
// A [Keyring] says which keys a state directory uses. It gives writers a [Key], and readers a [Reader].
package crypt
