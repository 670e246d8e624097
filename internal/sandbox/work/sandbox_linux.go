package work

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/sandbox/limits"
)

// run serves nothing on the sandbox's proxy port, so the command can reach no host.
func (j job) run(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	box, err := confine.Open(ctx, j.Spec)
	if err != nil {
		return err
	}
	defer box.CloseFiles()
	_ = box.Door.Close()
	if box.Transparent != nil {
		_ = box.Transparent.Close()
		box.Transparent = nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var complaint lastBytes
	var copies sync.WaitGroup
	var copyErr error
	gone := make(chan struct{})
	copies.Go(func() { _ = proc.CopyOutput(&complaint, box.Stderr, gone) })
	copies.Go(func() {
		if copyErr = proc.CopyOutput(stdout, box.Stdout, gone); copyErr != nil {
			cancel(copyErr)
		}
	})
	go func() {
		if stdin != nil {
			_, _ = io.Copy(box.Stdin, stdin) // the command need not read it all
		}
		_ = box.Stdin.Close()
	}()
	guard, err := limits.Apply("work-"+rand.Text()[:12], box.Tree.Init, j.Limits)
	if err == nil {
		defer func() { _ = guard.Close() }() // an empty cgroup that is left does no harm
		err = j.await(ctx, box, guard)
	}
	killing, stop := context.WithTimeout(context.Background(), killTimeout)
	defer stop()
	if failure := box.Close(killing); failure != nil {
		err = fmt.Errorf("cannot see the sandbox's processes end: %w", failure)
	}
	close(gone)
	copies.Wait()
	if err == nil && copyErr == nil && box.Exit().Code != 0 {
		return complaint.explain(ctx, fmt.Errorf("%s exited with code %d", j.Argv[0], box.Exit().Code))
	}
	if err != nil {
		return err
	}
	return copyErr
}

func (j job) await(ctx context.Context, box *confine.Sandbox, guard *limits.Guard) error {
	env := j.Spec.View.Environment(j.Given, box.Inside.Home, box.Inside.Temp)
	git.Environment(env, j.Spec.View, box.Inside.Home)
	command := confine.Command{Path: j.Argv[0], Argv: j.Argv}
	if command.Path == Self {
		command.Path = box.Inside.Executable
	}
	for name, value := range env {
		command.Env = append(command.Env, name+"="+value)
	}
	if _, err := box.Start(ctx, command); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case why := <-guard.Exceeded():
		return errors.New("it was killed: " + why)
	case <-box.Ended():
		return nil
	}
}
