package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/supervisor"
)

// outFlags are --out and --events, of a command that waits for its agents. Call
// open before they start, follow once their names are known, and close when they have ended.
type outFlags struct {
	dir, events string

	client *supervisor.Client
	began  time.Time
	export *supervisor.Export
	file   *os.File
	// drain ends the stream, once all so far is in it.
	drain func() error
}

func addOutFlags(cmd *cobra.Command) *outFlags {
	o := &outFlags{}
	cmd.Flags().StringVar(&o.dir, "out", "", "leave receipts, traces, recordings, artifacts and a JUnit file in this `directory`")
	cmd.Flags().StringVar(&o.events, "events", "", "stream events as JSON lines to this `file`, or with - to stdout")
	return o
}

func (o *outFlags) open(c *supervisor.Client) (err error) {
	if o.client, o.began = c, time.Now(); o.dir != "" {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed stdout must not end belay before the export
		if o.export, err = c.NewExport(o.dir); err != nil {
			return err
		}
	}
	if o.events == "-" {
		o.file = os.Stdout
	} else if o.events != "" {
		o.file, err = trust.Default().OpenFile(o.events, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o666)
		if err != nil {
			return fmt.Errorf("cannot write the events to %s: %w", o.events, err)
		}
	}
	return nil
}

// follow streams these agents' events from the time of open. Only its first call counts.
func (o *outFlags) follow(ctx context.Context, names ...string) {
	if o.file == nil || o.drain != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan error, 1)
	go func() {
		done <- o.client.Events(ctx, supervisor.EventQuery{Names: names, Since: o.began, Follow: true}, eventLines(o.file))
	}()
	o.drain = func() error {
		cancel()
		if err := <-done; err != nil {
			return fmt.Errorf("cannot write the events: %w", err)
		}
		return nil
	}
}

// close exports the named agents' runs since open, even if ctx has ended. It
// returns the command's result, unless that is a success whose evidence is not whole.
func (o *outFlags) close(ctx context.Context, result error, names []string, outcomes ...supervisor.Outcome) (err error) {
	if o.export != nil {
		err = o.export.Write(context.WithoutCancel(ctx), supervisor.RunQuery{Names: names, Since: o.began}, outcomes...)
	}
	if o.follow(ctx, names...); o.drain != nil {
		err = errors.Join(err, o.drain())
	}
	if o.file != nil && o.file != os.Stdout {
		err = errors.Join(err, o.file.Close())
	}
	switch {
	case err == nil:
		return result
	case succeeded(result):
		return failure{error: err, code: exitFailure}
	}
	failure{error: err}.report(os.Stderr)
	return result
}

func succeeded(result error) bool {
	f, ok := errors.AsType[failure](result)
	return result == nil || ok && f.code == 0
}

// outcome is the verdict that a command's result gives on an agent.
func outcome(name string, result error, screen []string) supervisor.Outcome {
	o := supervisor.Outcome{Agent: name, Screen: screen}
	switch f, ok := errors.AsType[failure](result); {
	case succeeded(result):
	case ok && f.error == nil:
		o.Failure = fmt.Sprintf("exit code %d", f.code)
	default:
		o.Failure = result.Error()
	}
	return o
}
