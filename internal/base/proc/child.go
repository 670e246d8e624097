package proc

import (
	"os"
	"strconv"
	"syscall"
)

// SealInherited keeps the descriptors that this process was given, other than
// the standard three, from reaching its children. A daemon that held one end of
// its starter's pipe would keep the reader waiting for ever.
func SealInherited() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, e := range entries {
		if fd, err := strconv.Atoi(e.Name()); err == nil && fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}

// DebugEnv returns the variables that the race detector and coverage need, for
// belay's own children, whose environment is otherwise made from nothing.
func DebugEnv() []string {
	env := []string{}
	for _, name := range []string{"GORACE", "GOCOVERDIR"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}
