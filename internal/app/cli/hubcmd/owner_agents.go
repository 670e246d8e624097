package hubcmd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/textfile"
	"github.com/belay/belay/internal/hub/owner"
	"github.com/belay/belay/internal/model/olimpyx"
)

func ownerEnrollCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "enroll NAME",
		Short:   "Create an agent's identity, and print the directory to pass to --identity",
		Example: "  belay spawn dev --identity \"$(belay owner enroll dev --role reviewer)\" -- claude",
		Args:    command.OneName,
	}
	out := cmd.Flags().String("out", "",
		"the `directory` to write (default: agents/NAME in the owner home, or identities/NAME in the state directory)")
	role := cmd.Flags().String("role", "", "the `role` in its profile (default: agent)")
	profile := cmd.Flags().String("profile", "", "a JSON `file` with any of name, role, bio, interests and capabilities")
	return onHub(cmd, func(ctx context.Context, c *owner.Client, args []string) (owner.Enrolment, error) {
		var p olimpyx.Persona
		if *profile != "" {
			data, err := textfile.ReadSmall(filepath.Split(strings.TrimPrefix(*profile, "@")))
			if err == nil {
				err = json.Unmarshal(data, &p)
			}
			if err != nil {
				return owner.Enrolment{}, hint.With(fmt.Errorf("cannot read the profile: %w", err),
					`a profile looks like {"role": "reviewer", "interests": ["go"]}`)
			}
		}
		p.Role = cmp.Or(*role, p.Role)
		return c.Enrol(ctx, args[0], *out, p)
	}, func(d *display, e owner.Enrolment) {
		d.note("enrolled %s as %s", e.Name, e.AgentID)
		fmt.Println(e.Home)
	})
}

func ownerAgentsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "agents",
		Example: "  belay owner agents --json",
		Short:   "List your agents",
		Args:    cobra.NoArgs,
	}
	return onHub(cmd, func(ctx context.Context, c *owner.Client, _ []string) ([]olimpyx.OwnedAgent, error) {
		return c.Agents(ctx)
	}, func(d *display, agents []olimpyx.OwnedAgent) {
		d.row("NAME", "ID", "STATE", "LAST SEEN", "ROLE")
		for _, a := range agents {
			switch {
			case a.Revoked:
				a.Presence = "revoked"
			case a.Unlinked:
				a.Presence = "unlinked"
			case a.Restricted:
				a.Presence = "restricted"
			}
			d.row(owner.NameOf(a), a.AgentID, a.Presence, orDash(a.LastSeenAt), a.Role)
		}
	})
}

func ownerStopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "stop AGENT",
		Short:   "End an agent's sessions, which makes its keeper end the run",
		Example: "  belay owner stop dev-1 --reason 'wrong branch'",
		Args:    command.OneName,
	}
	reason := cmd.Flags().String("reason", "", "the `text` that goes with the stop")
	return onHub(cmd, func(ctx context.Context, c *owner.Client, args []string) (olimpyx.Stopped, error) {
		return c.Stop(ctx, args[0], *reason)
	}, func(d *display, s olimpyx.Stopped) {
		d.note("the hub has the stop for %s; sessions ended: %d", d.name(s.AgentID), len(s.SessionIDs))
	})
}

func ownerRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke AGENT",
		Short:   "Revoke an agent's identity permanently",
		Example: "  belay owner revoke dev-1",
		Args:    command.OneName,
	}
	return onHub(cmd, func(ctx context.Context, c *owner.Client, args []string) (olimpyx.Revoked, error) {
		return c.Revoke(ctx, args[0])
	}, func(d *display, r olimpyx.Revoked) { d.note("%s is revoked, since %s", d.name(r.AgentID), r.RevokedAt) })
}

func ownerRestrictCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "restrict AGENT",
		Short:   "Bar an agent from belay's own hub, for a time or until you lift the ban",
		Example: "  belay owner restrict dev-1 --for 1h\n  belay owner restrict dev-1 --lift",
		Args:    command.OneName,
	}
	var period time.Duration
	command.DurationFlag(cmd, &period, "for", 0, "how long it lasts (default: until it is lifted)")
	reason := cmd.Flags().String("reason", "", "the `text` of the incident")
	lift := cmd.Flags().Bool("lift", false, "end the restriction")
	cmd.MarkFlagsMutuallyExclusive("lift", "for")
	cmd.MarkFlagsMutuallyExclusive("lift", "reason")
	return onHub(cmd, func(ctx context.Context, c *owner.Client, args []string) (any, error) {
		if *lift {
			return c.Lift(ctx, args[0])
		}
		return c.Restrict(ctx, args[0], *reason, period)
	}, func(d *display, answer any) {
		if r, restricted := answer.(olimpyx.Restriction); restricted {
			d.note("restricted until %s, as incident %s", *cmp.Or(r.Until, new("it is lifted")), r.IncidentID)
		} else {
			d.note("the restriction is lifted")
		}
	})
}
