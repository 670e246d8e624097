package agentcmd

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/store/feed"
	"github.com/belay/belay/policies"
	"github.com/belay/belay/supervisor"
)

// Status returns the command `belay status`.
func Status() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [NAME]",
		Short: "List all agents, or show one in detail",
		Example: "  belay status\n  belay status dev --explain\n  belay status --json\n" +
			"  belay status --host web1,web2,local",
		Annotations:       command.Traits(command.SeveralHosts, command.OptionalNames),
		ValidArgsFunction: command.CompleteAgent,
		Args:              cobra.MaximumNArgs(1),
	}
	asJSON := command.JSONFlag(cmd)
	explain := cmd.Flags().Bool("explain", false, "show the evidence for the agent's state")
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) (err error) {
		var target supervisor.Target
		if len(args) == 1 {
			target.Name = args[0]
		} else if *explain {
			return exit.Usagef("--explain takes an agent's name")
		}
		var report struct {
			supervisor.Overview
			Explain *supervisor.Explanation `json:"explain,omitempty"`
		}
		if *explain {
			e, err := c.Explain(ctx, target)
			if err != nil {
				return err
			}
			report.Explain = &e
		}
		report.Overview, err = c.Status(ctx, target)
		if err != nil {
			return err
		}
		if *asJSON {
			return render.JSON(report)
		}
		w := render.NewTable()
		switch {
		case target.Name != "":
			printAgent(w, report.Agents[0], report.Explain)
		case len(report.Agents) == 0:
			render.Say("no agents; start one with belay spawn NAME -- COMMAND")
		default:
			printAgents(w, report.Agents)
		}
		err = w.Flush()
		if target.Name == "" {
			sayPodTrouble(report.Agents)
		}
		if q := report.Queue; q != nil {
			sayQueue(*q, report.Agents)
		}
		return err
	})
	cmd.RunE = command.WithHosts(cmd.RunE, func(ctx context.Context, all []*supervisor.Client, args []string) error {
		return statusOfHosts(ctx, all, args, *asJSON)
	})
	return cmd
}

// sayPodTrouble gives each cause once, since all pods that wait for a node tend to have the same.
func sayPodTrouble(agents []supervisor.Status) {
	said := map[string]bool{"": true}
	for _, st := range agents {
		if !said[st.PodTrouble] && st.EndReason == "" {
			said[st.PodTrouble] = true
			render.Say("%s: %s", st.Name, scrub.Text(st.PodTrouble))
		}
	}
}

// sayQueue counts the items of the queue, since only the first few of those that wait are listed.
func sayQueue(q supervisor.QueueSummary, listed []supervisor.Status) {
	unlisted := q.Queued
	for _, st := range listed {
		if st.State == supervisor.Queued {
			unlisted--
		}
	}
	if unlisted > 0 {
		render.Say("and %d more queued; belay queue list shows them all", unlisted)
	}
	render.SayQueue(q)
}

func number[T int | int64](n T) string {
	if n == 0 {
		return "-"
	}
	return fmt.Sprint(n)
}

func sandboxLevel(st supervisor.Status) string {
	if st.Sandbox == nil {
		return "-"
	}
	return st.Sandbox.Level.String()
}

func printAgent(w io.Writer, st supervisor.Status, e *supervisor.Explanation) {
	field := func(name string, values ...string) {
		for _, value := range values {
			if value != "" {
				fmt.Fprintf(w, "%s\t%s\n", name, strings.ReplaceAll(scrub.Text(value), "\t", " "))
				name = ""
			}
		}
	}
	field("agent", fmt.Sprintf("%s, generation %s", st.Name, number(st.Generation)))
	field("state", feed.Describe(st)+" for "+feed.Age(time.Since(st.Since)))
	judged := st.Judge()
	field("outcome", string(judged.Outcome))
	field("why", judged.Why, st.Error, st.WaitsFor)
	field("hint", st.Hint)
	field("pod", evidence.Join(" on ", st.Pod, st.Node))
	if !strings.Contains(st.Error, st.PodTrouble) {
		field("trouble", st.PodTrouble)
	}
	field("lost", st.Missing)
	if c := st.Check; c != nil {
		field("check", scrub.Line(c.Command, 400)+": "+c.Verdict(), render.EditedNote(*c))
	}
	field("work", render.WorkLines(st.Work)...)
	field("role", st.Role)
	field("uptake", string(st.Uptake))
	for _, c := range st.Checks {
		field(c.Name, render.DescribeCheck(c))
	}
	field("harness", st.Harness)
	field("directory", st.Dir)
	if st.State == supervisor.Queued || st.Generation == 0 {
		return
	}
	place := "ungoverned"
	if st.Governed {
		place = "pane " + st.Pane
	}
	field("substrate", fmt.Sprintf("%s, tier %d, %s", st.Substrate, st.Tier, place))
	field("sandbox", sandboxLevel(st))
	if st.Sandbox != nil {
		field("missing", st.Sandbox.Missing...)
		var caches []string
		for _, use := range st.Sandbox.Caches {
			caches = append(caches, use.String())
		}
		field("caches", caches...)
	}
	if held := st.Limits.Memory; held.Limit > 0 {
		field("memory limit", fmt.Sprintf("%s, by %s", policies.Size{Bytes: held.Limit}, held.Mechanism))
	}
	if held := st.Limits.Processes; held.Limit > 0 {
		field("process limit", fmt.Sprintf("%d, by %s", held.Limit, held.Mechanism))
	}
	if t := st.Tokens; t.Input+t.Output > 0 {
		field("tokens", fmt.Sprintf("%d in, %d out", t.Input, t.Output))
	}
	field("cost", costLines(st)...)
	for _, p := range st.Ports {
		field("port", p.String())
	}
	field("git changed", st.GitChanged...)
	field("tool files", st.ToolFiles.Lines()...)
	field("policy", render.DescribeEdits(st)...)
	var allowed []string
	for _, rule := range st.Allowed {
		allowed = append(allowed, rule.String())
	}
	field("also allowed", allowed...)
	for _, q := range st.Asking {
		field("asks to reach", fmt.Sprintf("%s; answer in belay top, or run belay allow %s %s", q.Target, st.Name, q.Rule))
	}
	field("session", strings.TrimSpace(st.SessionID+" "+string(st.SessionState)))
	if st.KeeperPID != 0 {
		field("processes",
			fmt.Sprintf("agent %s, init %s, keeper %s", number(st.PID), number(st.InitPID), number(st.KeeperPID)))
	}
	if st.Prompt != nil {
		field("prompt", string(st.Prompt.Verdict), st.Prompt.Reason)
	}
	if h := st.Halted; h != nil {
		field("stop signal",
			fmt.Sprintf("%s at %s, when it had been %s for %s", h.Signal, h.At.Local().Format(time.DateTime),
				strings.TrimSpace(string(h.State)+" "+h.Detail), feed.Age(h.At.Sub(h.Since))))
		field("its last calls", h.Calls...)
		field("its screen then", h.Screen...)
	}
	field("last lines", st.LastLines...)
	if e != nil {
		field("decided by", strings.TrimSpace(e.Source+" "+e.Rule))
		field("evidence", e.Evidence...)
	}
}
