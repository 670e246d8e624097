package clusterdoctor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/daemon/remote"
)

// requestTimeout bounds each request of a question to kubectl.
const requestTimeout = "--request-timeout=15s"

// kubectl asks the cluster as the operator.
type kubectl struct{ remote.Cluster }

func (k kubectl) command(ctx context.Context, args ...string) (*exec.Cmd, error) {
	argv, err := k.Kubectl(args...)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.WaitDelay = time.Second
	return cmd, nil
}

// ask returns what kubectl prints, also if it fails.
func (k kubectl) ask(ctx context.Context, args ...string) ([]byte, error) {
	cmd, err := k.command(ctx, append([]string{requestTimeout}, args...)...)
	if err != nil {
		return nil, err
	}
	return output(cmd)
}

// output runs a command. Its error is the last thing that the command said.
func output(cmd *exec.Cmd) ([]byte, error) {
	out, err := cmd.Output()
	failed, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return out, err
	}
	lines := scrub.LastLines(string(failed.Stderr), 3)
	lines = slices.DeleteFunc(lines, func(line string) bool {
		return strings.HasPrefix(line, "command terminated with") || strings.Contains(line, `"Unhandled Error"`)
	})
	if len(lines) == 0 {
		return out, err
	}
	return out, errors.New(strings.Join(lines, " "))
}

// get reads one object, and reports whether it exists.
func (k kubectl) get(ctx context.Context, name string, into any) (exists bool, err error) {
	out, err := k.ask(ctx, "get", name, "--ignore-not-found", "-o", "json")
	if err != nil || len(bytes.TrimSpace(out)) == 0 {
		return false, err
	}
	return true, json.Unmarshal(out, into)
}

// can reports whether the operator has a right.
func (k kubectl) can(ctx context.Context, right ...string) (bool, error) {
	out, err := k.ask(ctx, append([]string{"auth", "can-i"}, right...)...)
	if bytes.HasPrefix(out, []byte("no")) {
		return false, nil
	}
	return err == nil, err
}

// An event is a remark of Kubernetes about an object. Some causes appear nowhere else.
type event struct {
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Last    time.Time `json:"lastTimestamp"`
}

// lastEvent returns the newest remark with one of the reasons, about the objects that a field selector matches.
// It returns "" if there is none, or if the operator may not read events.
func (k kubectl) lastEvent(ctx context.Context, selector string, reasons ...string) string {
	var list struct{ Items []event }
	out, err := k.ask(ctx, "get", "events", "--field-selector", selector, "-o", "json")
	if err != nil || json.Unmarshal(out, &list) != nil {
		return ""
	}
	var newest event
	for _, e := range list.Items {
		if slices.Contains(reasons, e.Reason) && !e.Last.Before(newest.Last) {
			newest = e
		}
	}
	return scrub.Line(newest.Message, 600)
}

// whyStuck returns why a node that has taken a pod cannot start it, or "".
func (k kubectl) whyStuck(ctx context.Context, selector string) string {
	return k.lastEvent(ctx, selector, "FailedCreatePodSandBox", "FailedMount", "FailedAttachVolume")
}
