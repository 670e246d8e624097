package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/daemon/notify"
	"github.com/belay/belay/internal/store/statedir"
)

// withState is act for a body that needs only the state directory's files.
func withState(body func(ctx context.Context, dir statedir.Dir, args []string) error) func(*cobra.Command, []string) error {
	return act(func(ctx context.Context, args []string) error {
		dir, err := statedir.Default()
		if err != nil {
			return err
		}
		return body(ctx, dir, args)
	})
}

func notifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "notify", Short: "Tell a command or a webhook when an agent is blocked, stalled, stopped or crash-looping",
		Long:    "The supervisor sends each notification as JSON, whether or not anyone is logged in.\nAlone, this shows the settings and the last failure.",
		Example: "  belay notify\n  belay notify set -- sh -c 'jq -r .text | mail -s belay me@example.org'\n  belay notify test", Args: cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = withState(func(_ context.Context, dir statedir.Dir, _ []string) error { return showNotify(dir, *asJSON) })
	cmd.AddCommand(notifySetCommand(), &cobra.Command{
		Use: "test", Short: "Send a test notification, and fail if it is not taken", Example: "  belay notify test", Args: cobra.NoArgs,
		RunE: withState(func(ctx context.Context, dir statedir.Dir, _ []string) error {
			s, err := notify.Load(dir)
			if err == nil && len(s.On) == 0 {
				err = hint.With(errors.New("notifications are off"), "see belay notify set --help")
			}
			if err == nil {
				err = s.Deliver(ctx, notify.NewTest())
			}
			if err == nil {
				say("delivered")
			}
			return err
		}),
	}, &cobra.Command{
		Use: "off", Short: "Send no more, and forget the settings", Example: "  belay notify off", Args: cobra.NoArgs,
		RunE: withState(func(_ context.Context, dir statedir.Dir, _ []string) error {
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
		Use: "set [--webhook URL] [-- COMMAND...]", Short: "Say where notifications go, in place of any earlier setting",
		Long:    "The command gets one line of JSON on its standard input, and the webhook gets it in a POST.\nThe command runs as you, outside every sandbox, in your home directory.",
		Example: "  belay notify set --webhook - < hook-url.txt\n  belay notify set --on blocked,crash_loop -- ~/bin/page-me",
	}
	var r notify.Request
	cmd.Flags().StringVar(&r.Webhook, "webhook", "", "the `URL` to post to; - reads it from standard input, as befits a secret")
	cmd.Flags().StringSliceVar(&r.On, "on", nil, "only these `events`: blocked, failed, stalled, stopped, crash_loop")
	cmd.Flags().StringArrayVar(&r.Env, "env", nil, "pass the command the variable of this `NAME`")
	cmd.RunE = withState(func(_ context.Context, dir statedir.Dir, args []string) (err error) {
		if r.Command = args; r.Webhook == "-" {
			if r.Webhook, err = readPrompt(os.Stdin); err != nil || r.Webhook == "" {
				return errors.Join(errors.New("cannot read a webhook's address from standard input"), err)
			}
		}
		s, err := notify.Capture(r)
		if err != nil {
			return usage("%w", err)
		}
		if err = s.Save(dir); err == nil {
			_ = os.Remove(dir.NotifyFailure())
			say("set; belay notify test tries it")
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
		return printJSON(shown)
	case len(s.On) == 0:
		say("notifications are off; see belay notify set --help")
		return nil
	}
	w := newTable()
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
