// Package export writes runs to a folder that can be checked on another
// machine, and checks such a folder.
//
// A run's folder there is laid out as in the state directory, in plain text. A
// signed manifest lists every file, so that even the loss of a whole run is noticed.
package export
