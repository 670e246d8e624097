// Command minimux stands in for the real minimux in tests, where that cannot be
// installed. It hosts real PTYs, and has only the daemon's twelve methods, with
// their limits and faults: one request a pass, an ASCII screen, no controlling
// terminal, leaked PTY masters, and files that silence it when they fill.
//
// It is version 0.2.0, or 0.1.1 when built with -ldflags "-X main.version=0.1.1".
// Of the command line it has system.health and run. It does not run commands in
// the session shell: a send with no pane_id ends the daemon, so that a test
// notices. Its socket is in the state directory, not in /tmp.
package main
