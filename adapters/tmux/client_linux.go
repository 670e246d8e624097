package tmux

import "syscall"

// clientAttr keeps our terminal's signals from a client, and ends it with us.
// A server that the client forks does not inherit the parent-death signal.
func clientAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}
