package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/supervisor"
)

// OutFlags holds --out and --events, for a command that waits for its agents.
// Call Open before the agents start, Follow once their names are known, and Close when they have ended.
type OutFlags struct {
	Dir, Events string

	client *supervisor.Client
	began  time.Time
	export *supervisor.Export
	file   *os.File
	// drain ends the stream, once all so far is in it.
	drain func() error
}

// AddOutFlags adds --out and --events.
func AddOutFlags(cmd *cobra.Command) *OutFlags {
	o := &OutFlags{}
	cmd.Flags().StringVar(&o.Dir, "out", "",
		"write receipts, traces, recordings, artifacts and a JUnit file to this `directory`")
	cmd.Flags().StringVar(&o.Events, "events", "", "stream events as JSON lines to this `file`, or with - to stdout")
	return o
}

// Open creates the export folder and the events file, so that a bad path fails before an agent starts.
func (o *OutFlags) Open(c *supervisor.Client) (err error) {
	o.client = c
	o.began = time.Now()
	if o.Dir != "" {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed stdout must not end belay before the export
		o.export, err = c.NewExport(o.Dir)
		if err != nil {
			return err
		}
	}
	if o.Events == "-" {
		o.file = os.Stdout
	} else if o.Events != "" {
		o.file, err = trust.Default().OpenFile(o.Events, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o666)
		if err != nil {
			return fmt.Errorf("cannot write the events to %s: %w", o.Events, err)
		}
	}
	return nil
}

// Follow streams the events of these agents, from the time of Open. Only the first call counts.
func (o *OutFlags) Follow(ctx context.Context, names ...string) {
	if o.file == nil || o.drain != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan error, 1)
	go func() {
		done <- o.client.Events(ctx, supervisor.EventQuery{Names: names, Since: o.began, Follow: true},
			render.EventLines(o.file))
	}()
	o.drain = func() error {
		cancel()
		if err := <-done; err != nil {
			return fmt.Errorf("cannot write the events: %w", err)
		}
		return nil
	}
}

// Close exports the runs of these agents since Open, even if ctx has ended.
// It returns the command's result, but turns a success into a failure if the evidence is incomplete.
func (o *OutFlags) Close(
	ctx context.Context, result error, names []string, outcomes ...supervisor.Outcome,
) (err error) {
	if o.export != nil {
		err = o.export.Write(context.WithoutCancel(ctx), supervisor.RunQuery{Names: names, Since: o.began}, outcomes...)
	}
	o.Follow(ctx, names...)
	if o.drain != nil {
		err = errors.Join(err, o.drain())
	}
	if o.file != nil && o.file != os.Stdout {
		err = errors.Join(err, o.file.Close())
	}
	switch {
	case err == nil:
		return result
	case exit.Succeeded(result):
		return exit.Error{Err: err, Code: exit.CodeFailure}
	}
	exit.Error{Err: err}.Report(os.Stderr)
	return result
}
