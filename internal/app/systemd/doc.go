// Package systemd writes belay's user unit, and checks whether systemd would end the agents at logout.
package systemd
