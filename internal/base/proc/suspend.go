package proc

import "syscall"

// Suspended reports whether a signal or a debugger has stopped the process.
func (id ID) Suspended() bool {
	if id.PID <= 0 || id.BeforeReboot() {
		return false
	}
	s, err := readStat(id.PID)
	return err == nil && s.start == id.Start && (s.state == 'T' || s.state == 't')
}

// Resume sends SIGCONT if the process is suspended, and reports whether it was.
// A process that a debugger holds stays suspended.
func (id ID) Resume() (wasSuspended bool) {
	if !id.Suspended() {
		return false
	}
	_ = id.Signal(syscall.SIGCONT) // the caller sees a failure as a process that is still suspended
	return true
}
