package confine

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
)

// ipc says how the processes of an agent at level landlock can talk to each other. They have no namespaces of their
// own, so each way is open only if it can be kept from the host's processes, or if the policy accepts that it is not.
type ipc struct {
	// proxied means that there is a syscallProxy.
	proxied bool
	// relaxed is the policy's key of that name.
	relaxed bool
	// streams and datagrams are the kinds of Unix socket that the agent can make.
	streams, datagrams bool
}

func chooseIPC(s *setup, abi int, proxied bool) ipc {
	if s.Relaxed {
		return ipc{proxied: proxied, relaxed: true, streams: true, datagrams: true}
	}
	if writesHostSockets(s.View) {
		return ipc{proxied: proxied}
	}
	// A datagram can name a socket in any call to sendmsg, which only Landlock can check at a bearable cost.
	return ipc{proxied: proxied, streams: proxied || abi >= abiUnix, datagrams: abi >= abiUnix}
}

// writesHostSockets reports whether the agent may write a place where other programs keep sockets. It could move one
// from there into any of its paths.
func writesHostSockets(v spec.View) bool {
	return spec.Under("/tmp", v.Write) || slices.ContainsFunc(v.Hide, func(path string) bool {
		if !spec.Under(path, v.Write) || filepath.Base(path) == ".olimpyx" { // an identity has only files
			return false
		}
		info, err := os.Lstat(path)
		return err == nil && !info.Mode().IsRegular()
	})
}

// writablePaths returns all that the agent may write at level landlock, by real names.
func (s *setup) writablePaths() []string {
	return slices.Concat([]string{fspath.Real(s.Home), fspath.Real(s.Temp)}, s.View.Write, s.sharedScratch())
}

// sharedScratch returns the host's folders that a relaxed policy adds at level landlock.
func (s *setup) sharedScratch() []string {
	if !s.Relaxed {
		return nil
	}
	return s.View.Scratch
}
