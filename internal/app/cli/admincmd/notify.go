package admincmd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/daemon/notify"
	"github.com/belay/belay/internal/store/statedir"
)

// Notify returns the command `belay notify`.
func Notify() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "notify",
		Short: "Call a command or a webhook when an agent needs attention",
		Long: "Notify a command or a webhook when an agent is blocked, has failed, stalls, is stopped or keeps\n" +
			"crashing, or if you ask, when it has finished a turn. The supervisor sends each notification as\n" +
			"JSON, whether or not anyone is logged in. With no subcommand, show the settings and the last\n" +
			"failure.",
		Example: "  belay notify\n  belay notify set -- sh -c 'jq -r .text | mail -s belay me@example.org'\n" +
			"  belay notify test",
		Annotations: command.Traits(command.TextFromInput),
		Args:        cobra.NoArgs,
	}
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = command.WithState(func(_ context.Context, dir statedir.Dir, _ []string) error {
		return showNotify(dir, *asJSON)
	})
	cmd.AddCommand(notifySetCommand(), &cobra.Command{
		Use:     "test",
		Short:   "Send a test notification, and fail if it is not accepted",
		Example: "  belay notify test",
		Args:    cobra.NoArgs,
		RunE: command.WithState(func(ctx context.Context, dir statedir.Dir, _ []string) error {
			s, err := notify.Load(dir)
			if err == nil && len(s.On) == 0 {
				err = hint.With(errors.New("notifications are off"), "see belay notify set --help")
			}
			if err == nil {
				err = s.Deliver(ctx, notify.NewTest())
			}
			if err == nil {
				render.Say("delivered")
			}
			return err
		}),
	}, &cobra.Command{
		Use:     "off",
		Short:   "Turn notifications off, and delete the settings",
		Example: "  belay notify off",
		Args:    cobra.NoArgs,
		RunE: command.WithState(func(_ context.Context, dir statedir.Dir, _ []string) error {
			_ = os.Remove(dir.NotifyFailure())
			if err := os.Remove(dir.Notify()); !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return nil
		}),
	})
	return cmd
}

func notifySetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set [--webhook URL] [-- COMMAND...]",
		Short: "Choose where notifications go, replacing any earlier setting",
		Long: "The command gets one line of JSON on its standard input, and the webhook gets it in a POST.\n" +
			"The command runs as you, outside every sandbox, in your home directory.",
		Example: "  belay notify set --webhook - < hook-url.txt\n" +
			"  belay notify set --on done,blocked,failed -- ~/bin/page-me",
		Annotations: command.Traits(command.TrailingCommand),
	}
	var r notify.Request
	cmd.Flags().StringVar(&r.Webhook, "webhook", "",
		"the `URL` to post to; use - to read a secret URL from standard input")
	cmd.Flags().StringSliceVar(&r.On, "on", nil,
		"only these `events`: done, blocked, failed, stalled, stopped, crash_loop (default: all but done)")
	cmd.Flags().StringArrayVar(&r.Env, "env", nil, "pass the variable with this `NAME` to the command")
	cmd.RunE = command.WithState(func(_ context.Context, dir statedir.Dir, args []string) (err error) {
		r.Command = args
		if r.Webhook == "-" {
			r.Webhook, err = command.ReadText(os.Stdin)
			if err != nil || r.Webhook == "" {
				return errors.Join(errors.New("cannot read a webhook's address from standard input"), err)
			}
		}
		s, err := notify.Capture(r)
		if err != nil {
			return exit.Usagef("%w", err)
		}
		err = s.Save(dir)
		if err == nil {
			_ = os.Remove(dir.NotifyFailure())
			render.Say("set; belay notify test tries it")
		}
		return err
	})
	return cmd
}

func showNotify(dir statedir.Dir, asJSON bool) error {
	s, err := notify.Load(dir)
	if err != nil {
		return err
	}
	shown := struct {
		On          []notify.Kind   `json:"on"`
		Command     []string        `json:"command,omitempty"`
		WebhookHost string          `json:"webhook_host,omitempty"`
		LastFailure *notify.Failure `json:"last_failure,omitempty"`
	}{On: append([]notify.Kind{}, s.On...), Command: s.Command, WebhookHost: s.WebhookHost()}
	_ = atomicfile.ReadJSON(dir.NotifyFailure(), &shown.LastFailure)
	switch {
	case asJSON:
		return render.JSON(shown)
	case len(s.On) == 0:
		render.Say("notifications are off; see belay notify set --help")
		return nil
	}
	w := render.NewTable()
	field := func(name, value string) {
		if value != "" {
			fmt.Fprintf(w, "%s\t%s\n", name, scrub.Line(value, 2000))
		}
	}
	field("on", strings.Trim(fmt.Sprint(s.On), "[]"))
	field("command", strings.Join(s.Command, " "))
	field("webhook at", shown.WebhookHost)
	if f := shown.LastFailure; f != nil {
		field("last failure", fmt.Sprintf("%s, %s: %s", f.Time.Local().Format(time.DateTime), f.Text, f.Error))
	}
	return w.Flush()
}
