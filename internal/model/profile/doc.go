// Package profile is the format of a harness profile, which describes one agent CLI.
// Package harness finds profiles and acts on them.
package profile
