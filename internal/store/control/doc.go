// Package control finds the supervisor of a state directory, and starts one if there is none.
package control
