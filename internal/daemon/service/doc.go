// Package service defines what a client can ask of belay, wherever the agents run.
//
// [Service] is made of small interfaces. Package local implements it for this machine, and package remote for
// another host. Both embed [Direct], which has the calls that a supervisor answers by itself, on a [Connection]
// that each of them dials in its own way. The public package supervisor documents every operation.
//
// The interfaces are here and not in model/api because some of their types, such as the retention limits,
// have released methods that use files.
package service
