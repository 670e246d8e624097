package cli

import (
	"context"
	"os"

	"github.com/belay/belay/internal/sandbox/sshagent"
)

// connectForSSH is ssh's ProxyCommand in a sandbox.
func connectForSSH(ctx context.Context, args []string) error {
	return sshagent.Connect(ctx, os.Getenv("HTTPS_PROXY"), args[0], args[1], os.Stdin, os.Stdout)
}
