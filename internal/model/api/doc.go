// Package api names the calls between clients, the supervisor and keepers, with their parameters and results.
//
// A keeper outlives upgrades, so a method or field here may be added, but never removed or given another meaning.
package api
