//go:build !linux

package agentcmd

import "os"

// inputWaiting is false: agents start only on Linux, where this is asked again.
func inputWaiting(*os.File) bool { return false }
