package admincmd

import (
	"context"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/control"
)

// BuildInfo is what `belay version --json` prints.
type BuildInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
	// Protocol is the version of the control socket's protocol.
	Protocol int `json:"protocol"`
}

// ThisBuild describes the running executable.
func ThisBuild() BuildInfo {
	return BuildInfo{
		Version:  control.Build(),
		Go:       runtime.Version(),
		Platform: runtime.GOOS + "/" + runtime.GOARCH,
		Protocol: api.Version,
	}
}

// Version returns the command `belay version`.
func Version() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print belay's version",
		Example: "  belay version --json",
		Args:    cobra.NoArgs,
	}
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = command.Act(func(context.Context, []string) error {
		b := ThisBuild()
		if *asJSON {
			return render.JSON(b)
		}
		_, err := fmt.Printf("belay %s, %s, %s\n", b.Version, b.Go, b.Platform)
		return err
	})
	return cmd
}
