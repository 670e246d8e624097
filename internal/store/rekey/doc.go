// Package rekey turns a state directory's encryption on and off, and changes its key.
//
// Each change is made in three steps: the keyring gets the new key beside the
// old, each file is replaced whole, and only then are the old keys dropped. A
// kill between any two leaves everything readable, and a repeat goes on from there.
package rekey
