package agentcmd

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/supervisor"
)

// hostReport is what status --json says about one of several hosts.
type hostReport struct {
	Host          string `json:"host"`
	Reachable     bool   `json:"reachable"`
	SupervisorPID int    `json:"supervisor_pid,omitempty"`
	Error         string `json:"error,omitempty"`
	Hint          string `json:"hint,omitempty"`
}

type hostedStatus struct {
	Host string `json:"host"`
	supervisor.Status
}

type hostOverview = command.Answer[supervisor.Overview]

func statusOfHosts(ctx context.Context, all []*supervisor.Client, args []string, asJSON bool) error {
	if len(args) > 0 {
		err := hint.With(errors.New("status NAME acts on one host"), "name one with --host")
		return exit.WithCode(err, exit.CodeUsage)
	}
	if asJSON {
		return printHostsJSON(ctx, all)
	}
	w := render.NewTable()
	table := newAgentTable()
	needsHeader := true
	return command.AskHosts(ctx, all, askOverview, func(batch []hostOverview) error {
		if needsHeader {
			printRow(w, append([]string{"HOST"}, table.header()...))
			needsHeader = false
		}
		for _, answer := range batch {
			printHostRows(w, table, answer)
		}
		return w.Flush()
	})
}

func askOverview(ctx context.Context, c *supervisor.Client) (supervisor.Overview, error) {
	return c.Status(ctx, supervisor.Target{})
}

func printHostRows(w io.Writer, table agentTable, answer hostOverview) {
	var rows [][]string
	for _, st := range answer.Value.Agents {
		rows = append(rows, table.row(st))
	}
	switch {
	case answer.Err != nil:
		rows = append(rows, table.placeholder("unreachable"))
	case len(rows) == 0:
		rows = append(rows, table.placeholder("no agents"))
	}
	for _, row := range rows {
		printRow(w, append([]string{answer.Host}, row...))
	}
}

func printHostsJSON(ctx context.Context, all []*supervisor.Client) error {
	overview := struct {
		SupervisorPID int            `json:"supervisor_pid"`
		Agents        []hostedStatus `json:"agents"`
		Hosts         []hostReport   `json:"hosts"`
	}{Agents: []hostedStatus{}, Hosts: make([]hostReport, len(all))}
	failed := command.AskHosts(ctx, all, askOverview, func(batch []hostOverview) error {
		for _, a := range batch {
			host := hostReport{Host: a.Host, Reachable: a.Err == nil, SupervisorPID: a.Value.SupervisorPID}
			if a.Err != nil {
				host.Error = a.Err.Error()
				host.Hint = hint.Of(a.Err)
			}
			overview.Hosts[a.Index] = host
			for _, st := range a.Value.Agents {
				overview.Agents = append(overview.Agents, hostedStatus{a.Host, st})
			}
		}
		return nil
	})
	return cmp.Or(render.JSON(overview), failed)
}
