package agentcmd

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/daemon/enter"
	"github.com/belay/belay/internal/daemon/porttunnel"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/supervisor"
)

// Port returns the command `belay port`.
func Port() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "port NAME PORT",
		Short: "Open an agent's server on this machine, and print its URL",
		Long: "Publish a TCP port of an agent on this machine's loopback until the run ends, and print the URL.\n" +
			"The local port has the same number if that is free. Asking again prints the same URL.",
		Example:           "  belay port dev 3000\n  belay port dev 5173 --local 8080 --host web1",
		Annotations:       command.Traits(command.RemoteClient),
		ValidArgsFunction: command.CompleteAgent,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return exit.Usagef("port takes an agent's name and a port number")
			}
			return nil
		},
	}
	target := command.TargetFlag(cmd)
	asJSON := command.JSONFlag(cmd)
	local := cmd.Flags().String("local", "", "listen on this `port`, or fail")
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) (err error) {
		var request api.PortRequest
		request.Port, err = portNumber(args[1])
		if err == nil && cmd.Flags().Changed("local") {
			request.Local, err = portNumber(*local)
		}
		if err != nil {
			return err
		}
		p, err := publish(ctx, c, target(args[0]), request)
		return render.Result(p, err, *asJSON, func(p api.Publication) {
			fmt.Println(p.URL)
			// A script gets the URL alone, even if it joins the two streams.
			if term.IsTerminal(2) {
				for _, note := range p.Notes {
					render.Say("belay: %s", note)
				}
			}
		})
	})
	return cmd
}

func portNumber(text string) (uint16, error) {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil || n == 0 {
		return 0, exit.Usagef("cannot use %.40q as a port: it is not a number from 1 to 65535", text)
	}
	return uint16(n), nil
}

func publish(
	ctx context.Context, c *supervisor.Client, t supervisor.Target, request api.PortRequest,
) (api.Publication, error) {
	if c.Host() != "" {
		host, err := command.HostOfRun(ctx, c, t)
		if err != nil {
			return api.Publication{}, err
		}
		return porttunnel.Open(ctx, host, t, request)
	}
	r, dir, err := findLive(ctx, c, t)
	if err != nil {
		return api.Publication{}, err
	}
	request.Avoid = enter.PortsOpenToAgents(dir)
	return r.Publish(ctx, request)
}
