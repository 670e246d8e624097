package cli

import (
	"context"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/control"
)

type buildInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
	// Protocol is that of the control socket.
	Protocol int `json:"protocol"`
}

func thisBuild() buildInfo {
	return buildInfo{Version: control.Build(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH, Protocol: api.Version}
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print belay's version", Example: "  belay version --json", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = act(func(context.Context, []string) error {
		b := thisBuild()
		if *asJSON {
			return printJSON(b)
		}
		_, err := fmt.Printf("belay %s, %s, %s\n", b.Version, b.Go, b.Platform)
		return err
	})
	return cmd
}
