package proc

import (
	"os"
	"strconv"
)

// Process is one row of the process table.
type Process struct {
	ID
	Parent int
	// Busy means that it is running or waiting for the disk, rather than asleep.
	Busy bool

	stat stat
}

// All lists the processes that have not ended.
func All() ([]Process, error) {
	boot, err := bootID()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var all []Process
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil {
			continue
		}
		s, err := readStat(pid)
		if err != nil {
			continue
		}
		p := Process{ID: ID{pid, s.start, boot}, Parent: s.parent, Busy: s.state == 'R' || s.state == 'D', stat: s}
		// A process whose first thread has exited shows as a zombie while the others run.
		if s.state != 'Z' || p.Alive() {
			all = append(all, p)
		}
	}
	return all, nil
}

// Descendants lists the living processes below pid.
func Descendants(pid int) ([]Process, error) {
	all, err := All()
	if err != nil {
		return nil, err
	}
	return familiesOf(all).take(pid), nil
}

// families are processes by their parent.
type families map[int][]Process

func familiesOf(all []Process) families {
	children := families{}
	for _, p := range all {
		children[p.Parent] = append(children[p.Parent], p)
	}
	return children
}

// take removes what it returns, so a table that changed while it was read cannot make it loop.
func (children families) take(pid int) []Process {
	found := children[pid]
	delete(children, pid)
	for i := 0; i < len(found); i++ {
		next := found[i].PID
		found = append(found, children[next]...)
		delete(children, next)
	}
	return found
}
