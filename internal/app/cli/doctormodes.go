package cli

import (
	"context"
	"os"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/clusterdoctor"
	"github.com/belay/belay/internal/daemon/remote"
)

func checkAsController(ctx context.Context, _ []string) error {
	return clusterdoctor.ServeController(ctx, os.Stdin, os.Stdout)
}

func checkAsAgentPod(ctx context.Context, args []string) error {
	c, err := command.NewClient(remote.Local, false)
	if err != nil {
		return err
	}
	defer c.Close()
	return clusterdoctor.ServeTrial(ctx, c, args[0])
}
