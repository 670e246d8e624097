package remote

import (
	"fmt"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/store/trust"
)

// sshOptions turn off what a user's config may set for logins, as scp does, and make ssh notice a dead link.
var sshOptions = []string{
	"-T", "-a", "-x", "-o", "ClearAllForwardings=yes", "-o", "RemoteCommand=none", "-o", "PermitLocalCommand=no",
	"-o", "ConnectTimeout=10", "-o", "ServerAliveInterval=10", "-o", "ServerAliveCountMax=3",
}

// sshFailed is the exit code of ssh when it fails itself.
const sshFailed = 255

// A Host is an ssh destination. It implements Transport.
type Host struct {
	Name string
	// Batch keeps ssh from asking for a password or about a host key.
	Batch bool
}

func (h Host) String() string { return h.Name }

// Argv implements Transport.
func (h Host) Argv(shellLine string) ([]string, error) {
	if err := Check(h.Name); err != nil {
		return nil, err
	}
	program, err := trust.Default().LookPath("ssh")
	if err != nil {
		return nil, hint.With(fmt.Errorf("cannot reach %s: %w", h.Name, err), "install OpenSSH's client")
	}
	argv := append([]string{program}, sshOptions...)
	if h.Batch {
		argv = append(argv, "-o", "BatchMode=yes")
	}
	return append(argv, "--", h.Name, shellLine), nil
}

// Interactive implements Transport.
func (h Host) Interactive() bool { return !h.Batch }

// IsOwnFailure implements Transport.
func (h Host) IsOwnFailure(exitCode int) bool { return exitCode == sshFailed }

// ByHand implements Transport.
func (h Host) ByHand(binaryInput bool) string {
	if binaryInput {
		return "ssh -T " + h.Name
	}
	return "ssh " + h.Name
}
