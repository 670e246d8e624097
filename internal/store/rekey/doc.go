// Package rekey turns a state directory's encryption on and off, and changes its key.
//
// Each change has three steps: the keyring gets the new key beside the old, each file is replaced whole, and
// only then are the old keys dropped. If the process is killed at any point, everything stays readable, and
// repeating the command goes on from there.
package rekey
