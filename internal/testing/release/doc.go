// Package release has only tests. They hold today's belay to what the release promised: its Go API, commands, JSON,
// wire formats and state directory. Additions pass; removals and changes fail.
//
// The tests import no other package of belay's and name no internal one, so that moving code never means editing them.
// The files in testdata/golden are written from the released commit alone, by
//
//	go test -update
package release
