package child

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// descriptor is the child's end of the pipe that brings its job. The pipe closes when the parent gives up or dies.
const descriptor = 3

// Run runs a command from [exec.CommandContext] that calls [Receive]. Once its context has ended, the command has
// patience to clear up, and is then killed.
func Run(cmd *exec.Cmd, job any, patience time.Duration) error {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ours.Close()
	cmd.ExtraFiles = []*os.File{theirs}
	cmd.Cancel, cmd.WaitDelay = ours.Close, patience
	err = cmd.Start()
	_ = theirs.Close()
	if err != nil {
		return err
	}
	_ = json.NewEncoder(ours).Encode(job) // a child that cannot read it fails
	return cmd.Wait()
}

// Receive reads the job that [Run] sends, and calls do with a context that ends when the parent gives up.
func Receive[Job any](ctx context.Context, do func(context.Context, Job) error) error {
	syscall.CloseOnExec(descriptor)
	parent := os.NewFile(descriptor, "parent")
	var job Job
	if err := json.NewDecoder(parent).Decode(&job); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, parent)
		cancel()
	}()
	return do(ctx, job)
}
