// Package systemd is what belay has to do with systemd: a user unit, and
// whether a logout would end the agents.
package systemd
